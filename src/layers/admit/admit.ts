// The adapters from gates to Hono middleware.

import type { Env } from 'hono'
import { checker } from '../../admission/core/options.js'
import type { GateLayer } from '../layer.js'
import { admission } from './admission.js'
import { acquirerOf, type StackedLimit } from './gate-binding.js'
import { ADMISSION_OPTIONS, type AdmissionOptions } from './settings.js'
import { type GateChoice, TICKET_OPTIONS, type TicketOptions } from './ticket.js'

export interface AdmitOptions<E extends Env = Env> extends TicketOptions<E>, AdmissionOptions<E> {}

/**
 * Enters the gate, runs the handler, and tells the permit how the request ended. `gate` may be a
 * function of the context, to choose by plan.
 *
 * @example
 * const cpu = slots({ name: 'cpu', max: 2, maxWaitMs: 250 })
 * app.post('/equity', validateBody, admit(cpu), solveInWorkerThread)
 */
export function admit<E extends Env = Env>(gate: GateChoice<E>, options: AdmitOptions<E> = {}): GateLayer<E> {
  const check = checker('admit')
  check.known(options, [...TICKET_OPTIONS, ...ADMISSION_OPTIONS])
  return admission(check, options, acquirerOf(check, [{ ...options, gate }], options))
}

export type AdmitAllOptions<E extends Env = Env> = AdmissionOptions<E>

/**
 * Admits a request only if every gate does. A refusal by one leaves the others uncharged, and its
 * `Retry-After` allows for all of them.
 *
 * @example
 * app.use(admitAll([{ gate: perUser, key: userId }, { gate: perTenant, key: tenantId }, { gate: overall, key: 'all' }]))
 */
export function admitAll<E extends Env = Env>(
  limits: readonly StackedLimit<E>[],
  options: AdmitAllOptions<E> = {},
): GateLayer<E> {
  const check = checker('admitAll')
  if (!Array.isArray(limits) || limits.length === 0)
    check.fail('limits', limits, 'an array with at least one { gate }')
  check.known(options, ADMISSION_OPTIONS)
  for (const limit of limits) {
    if (typeof limit !== 'object' || 'enter' in limit)
      check.fail('a limit', limit, 'of the form { gate, key, cost }')
    check.known(limit, ['gate', 'failed', ...TICKET_OPTIONS])
  }
  return admission(check, options, acquirerOf(check, limits, options))
}
