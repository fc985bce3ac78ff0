// Middleware further out may fail a request after its quota has been charged, as a commit does. Hono tells nobody,
// but it puts the 5xx in the context.

import type { Context } from 'hono'
import { track } from '../../admission/core/background.js'
import { type RequestAcquisition, stateOf } from '../request-state.js'
import { outliveCancellation } from '../runtime/workers.js'

/** One for all requests, so that their contexts keep one hidden class. */
const WATCHED_RESPONSE: PropertyDescriptor & ThisType<Context> = {
  configurable: true,
  get() {
    return Reflect.get(Object.getPrototypeOf(this), 'res', this)
  },
  set(response: Response | undefined) {
    if (response && response.status >= 500) refund(this)
    Reflect.set(Object.getPrototypeOf(this), 'res', response, this)
  },
}

/** A permit that the handler has settled stays as it is, since only the first settlement counts. */
function refund(c: Context): void {
  for (const { entry } of stateOf(c).charged?.splice(0) ?? []) {
    const settling = async (): Promise<unknown> => entry?.ok && entry.settle?.(0)
    outliveCancellation(c, track(settling().catch(console.error)))
  }
}

/** To be called just before these are charged. What a `reserve` has spent is due in any case. */
export function refundIfAnswerFails(c: Context, held: readonly RequestAcquisition[]): void {
  const state = stateOf(c)
  const priced = held.filter(
    ({ gate, ticket, isDone }) => gate.bills && !isDone && ticket?.reserve === undefined,
  )
  if (priced.length === 0 || state.seal) return
  if (!state.charged) Object.defineProperty(c, 'res', WATCHED_RESPONSE)
  state.charged = [...(state.charged ?? []), ...priced]
}
