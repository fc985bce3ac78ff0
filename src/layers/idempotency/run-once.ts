// Runs the handler under a claim, and ends the claim when the handler has really ended, however late that is.

import type { Context, Next } from 'hono'
import { track } from '../../admission/core/background.js'
import { answerEscapedRefusal } from '../refusal-response.js'
import { handlersAnswer, stateOf } from '../request-state.js'
import { outliveCancellation } from '../runtime/workers.js'
import { outcomeOf } from './answer.js'
import type { Claim } from './claim.js'

const holders = new WeakMap<Context, { hadNoEffect: boolean }>()

export function holdsKey(c: Context): boolean {
  return holders.has(c)
}

/**
 * Says that the request has had no effect, so that its answer is not remembered and a repeat runs.
 *
 * @example
 * if (!(await bank.isUp())) {
 *   releaseIdempotencyKey(c)
 *   return c.text('Try again', 503)
 * }
 */
export function releaseIdempotencyKey(c: Context): void {
  const holder = holders.get(c)
  if (holder) holder.hadNoEffect = true
}

export async function runOnce(c: Context, next: Next, claim: Claim, maxBytes: number): Promise<void> {
  const state = stateOf(c)
  const holder = { hadNoEffect: false }
  const prepared = new Headers(c.newResponse(null).headers)
  holders.set(c, holder)
  state.wantsLateAnswer = true

  async function conclude(): Promise<void> {
    if (holder.hadNoEffect || state.isTurnedAway) return claim.end('released')
    const answer = handlersAnswer(c)
    return claim.end(answer ? await outcomeOf(answer, prepared, maxBytes) : { state: 'unknown' })
  }

  try {
    await next()
    if (c.error && !state.isLate) await answerEscapedRefusal(c)
  } finally {
    const isLate = state.hasAbandonedWork
    const concluded = new Promise((resolve) => state.afterWork(() => resolve(conclude())))
    if (isLate) outliveCancellation(c, track(concluded))
    else await concluded
  }
}
