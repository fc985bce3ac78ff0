// A request may still fail after its quota has been charged: in middleware further out, as a commit does, or in Node,
// for a header that cannot be sent. Hono tells nobody, but the 5xx shows in the context or on Node's response.

import type { Context } from 'hono'
import { waive } from '../../engine/permits.js'
import { type RequestAcquisition, stateOf } from '../request-state.js'
import { nodeBindings } from '../runtime/node.js'
import { outliveCancellation } from '../runtime/workers.js'

/** One for all requests, so that their contexts keep one hidden class. */
const WATCHED_RESPONSE: PropertyDescriptor & ThisType<Context> = {
  configurable: true,
  get() {
    return Reflect.get(Object.getPrototypeOf(this), 'res', this)
  },
  set(response: Response | undefined) {
    refundIfFailed(this, response?.status)
    Reflect.set(Object.getPrototypeOf(this), 'res', response, this)
  },
}

function refundIfFailed(c: Context, status = 0): void {
  if (status >= 500) outliveCancellation(c, waive(stateOf(c).charged?.splice(0) ?? []))
}

function watchAnswer(c: Context): void {
  Object.defineProperty(c, 'res', WATCHED_RESPONSE)
  const outgoing = nodeBindings(c)?.outgoing
  outgoing?.once('close', () => refundIfFailed(c, outgoing.statusCode))
}

/** To be called just before these are charged. A `reserve` has no price. */
export function refundIfAnswerFails(c: Context, held: readonly RequestAcquisition[]): void {
  const state = stateOf(c)
  const priced = held.filter(
    ({ gate, ticket, isDone }) => gate.bills && !isDone && ticket?.reserve === undefined,
  )
  if (priced.length === 0 || state.seal) return
  if (!state.charged) watchAnswer(c)
  state.charged = [...(state.charged ?? []), ...priced]
}
