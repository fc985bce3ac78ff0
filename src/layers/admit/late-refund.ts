// Middleware further out may fail a request after its quota has been charged, as a commit does. Hono tells nobody,
// but it puts the 5xx in the context.

import type { Context } from 'hono'
import { waive } from '../../engine/permits.js'
import { type RequestAcquisition, stateOf } from '../request-state.js'
import { outliveCancellation } from '../runtime/workers.js'

/** One for all requests, so that their contexts keep one hidden class. */
const WATCHED_RESPONSE: PropertyDescriptor & ThisType<Context> = {
  configurable: true,
  get() {
    return Reflect.get(Object.getPrototypeOf(this), 'res', this)
  },
  set(response: Response | undefined) {
    if (response && response.status >= 500)
      outliveCancellation(this, waive(stateOf(this).charged?.splice(0) ?? []))
    Reflect.set(Object.getPrototypeOf(this), 'res', response, this)
  },
}

/** To be called just before these are charged. */
export function refundIfAnswerFails(c: Context, held: readonly RequestAcquisition[]): void {
  const state = stateOf(c)
  const priced = held.filter(({ gate, isDone }) => gate.bills && !isDone)
  if (priced.length === 0 || state.seal) return
  if (!state.charged) Object.defineProperty(c, 'res', WATCHED_RESPONSE)
  state.charged = [...(state.charged ?? []), ...priced]
}
