// Reads from a request's context how it ended, and asks the app's `failed` and `refundWhen`.

import type { Context, Env } from 'hono'
import { findTargetHandler, isMiddleware } from 'hono/utils/handler'
import { kindOf, type Report } from '../../engine/outcome.js'
import type { Scope } from '../../engine/scope.js'
import { sharesFailed } from '../../engine/terms.js'
import { TimeoutError } from '../../service/timeout-error.js'
import { type Admission, answerOf, type RequestState } from '../request-state.js'
import { replaceResponse } from '../response.js'
import { hasHeader } from '../runtime/has-header.js'
import { routesOf } from '../runtime/matched-routes.js'
import type { Settings } from './settings.js'
import { isByAddress } from './ticket.js'

/** A request that a layer has let through. */
export interface Admitted<E extends Env> extends Admission {
  readonly c: Context<E>
  readonly state: RequestState
  readonly scope: Scope
  readonly settings: Settings<E>
}

export type Thrown = { error: unknown } | undefined

const READS = ['GET', 'HEAD', 'OPTIONS']

/** Whether nothing was asked of the app: no route matched, or a browser only asked for leave. */
function wasNoWork(c: Context, status: number): boolean {
  const isPreflight = c.req.method === 'OPTIONS' && hasHeader(c, 'access-control-request-method')
  if (status !== 404 && !isPreflight) return false
  const handlers = routesOf(c).filter(({ handler }) => !isMiddleware(findTargetHandler(handler)))
  if (isPreflight && status === 204) return true
  // A mounted app, or a handler for every method, may do its work whatever the headers say.
  if (handlers.length === 0) return status >= 400
  return isPreflight && handlers.every(({ method }) => method !== 'ALL')
}

/** Node's Response checks what it was made of only when it is read. One that is not valid will be sent as a 500. */
function statusOf(c: Context): number {
  try {
    return answerOf(c)?.status ?? 500
  } catch {
    return 500
  }
}

export function reportOf<E extends Env>({ c, state, scope }: Admitted<E>, threw: boolean): Report {
  const status = threw ? 500 : statusOf(c)
  const broke = status >= 500 || c.error !== undefined || state.isDropped
  const wasUnrouted = !state.refused && wasNoWork(c, status)
  const circumstances = {
    timedOut: state.isLate || (scope !== state && scope.reason instanceof TimeoutError),
    wasRefused: state.refused || wasUnrouted,
    wasCancelled: state.isDropped || (broke && scope.isCancelled),
  }
  const answer = status < 400 ? 'success' : status < 500 ? 'rejection' : 'fault'
  return { kind: kindOf(circumstances, broke), answer, wasUnrouted }
}

export function asksApp<E extends Env>({ settings, acquisitions }: Admitted<E>): boolean {
  return Boolean(settings.failed ?? settings.refundWhen) || acquisitions.some(({ judge }) => judge)
}

/**
 * Notes on each acquisition what `failed` says, and resolves to what `refundWhen` says. If `failed` throws, its gate
 * hears of a failure.
 */
export async function askApp<E extends Env>(call: Admitted<E>, thrown: Thrown): Promise<boolean | undefined> {
  const { c, acquisitions: held } = call
  const { failed, refundWhen } = call.settings
  const restore = thrown || !answerOf(c) ? showAsError(c, thrown?.error) : undefined
  try {
    const said = new Map<unknown, boolean>()
    for (const each of held) {
      const judge = (each.judge as typeof failed) ?? (sharesFailed(each.gate, held) ? failed : undefined)
      if (!judge) continue
      // Loading the login form, or signing in to one's own account between guesses, must clear nothing.
      if (each.gate.needsFailed && each.ticket)
        each.provesNothing = READS.includes(c.req.method) || isByAddress(c, each.ticket)
      each.failed = true
      each.failed = said.get(judge) ?? Boolean(await judge(c))
      said.set(judge, each.failed)
    }
    return refundWhen && Boolean(await refundWhen(c))
  } finally {
    restore?.()
  }
}

/** Hono 4 passes on a thrown value that is no Error, and leaves the context without the 500 that it will become. */
function showAsError(c: Context, thrown: unknown): () => void {
  const { finalized, res, error } = c
  c.error ??= new Error('The handler gave no response', { cause: thrown })
  replaceResponse(c, new Response(null, { status: 500 }))
  return () => {
    replaceResponse(c, res)
    Object.assign(c, { finalized, error })
  }
}
