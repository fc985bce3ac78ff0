// The gates of a layer, each with the options that fill in its tickets.

import type { Context, Env } from 'hono'
import type { Gate, MaybePromise, Ticket } from '../../admission/core/gate.js'
import { andThen, inOrder, isPromise } from '../../admission/core/maybe-promise.js'
import type { Checker } from '../../admission/core/options.js'
import { checkGate, isGate } from '../../admission/core/ticket.js'
import { acquire, record } from '../../engine/acquire.js'
import { checkHonoured, checkJudged } from '../../engine/terms.js'
import type { FromRequest } from '../layer.js'
import type { RequestAcquisition } from '../request-state.js'
import { routeName } from '../route-name.js'
import { checkLayerIsKept, remade, startsFromNothing } from './remade.js'
import type { Acquirer, AdmissionOptions } from './settings.js'
import { type GateChoice, makeCopyable, type TicketOptions, ticketMaker } from './ticket.js'

/** A layer lists at most this many of the gates that a function has chosen. */
const MOST_LISTED = 256

export interface StackedLimit<E extends Env = Env> extends TicketOptions<E> {
  gate: GateChoice<E>
  /** What a failure is, for this gate alone. */
  failed?: AdmissionOptions<E>['failed']
}

/**
 * Returns the function that finds the gate and makes the ticket for a request. Adds the gate to `listed`: now, or as
 * requests choose one.
 */
export function bindGate<E extends Env>(
  check: Checker,
  limit: StackedLimit<E>,
  layer: AdmissionOptions<E>,
  listed: Gate[],
): (c: Context<E>) => MaybePromise<RequestAcquisition> {
  const { gate: source, key, priority } = limit
  const judge = limit.failed as RequestAcquisition['judge']
  const makeTicket = ticketMaker(check, limit, layer.dryRun === true)
  const mayRejectFast = !layer.dryRun && key === undefined && priority === undefined
  const met = new WeakSet<Gate>()
  let uses = 0
  let keepsItsGates = false

  function meet(given: unknown): Gate {
    const gate = checkGate(check, given)
    checkHonoured(check, [gate], limit)
    checkJudged(check, gate, judge ?? layer.failed, '(c) => c.res.status === 401')
    if (listed.length < MOST_LISTED && !listed.includes(gate)) listed.push(gate)
    gate.onMount?.(given !== source)
    met.add(gate)
    return gate
  }

  function acquisition(c: Context<E>, gate: Gate, ticket: Ticket | undefined): RequestAcquisition {
    if (uses < 2 && gate === source) checkLayerIsKept(check.owner, c, gate, ticket?.key, uses++ === 0)
    const isPrivate = gate.bills === true && typeof key === 'string'
    return { source, gate, ticket, entry: undefined, isDone: false, judge, isPrivate }
  }

  function prepare(c: Context<E>, gate: Gate): MaybePromise<RequestAcquisition> {
    const refusal = mayRejectFast && gate.fastReject?.(routeName(c))
    const made = refusal ? undefined : makeTicket(c, gate)
    if (isPromise(made)) return made.then((ticket) => acquisition(c, gate, ticket))
    const prepared = acquisition(c, gate, made)
    if (refusal) record(prepared, refusal)
    return prepared
  }

  /** When a name comes back as a new gate, the function is asked again. It must then give the same one. */
  async function prepareNew(c: Context<E>, choose: FromRequest<E, Gate>, gate: Gate) {
    const { name } = checkGate(check, gate)
    if (!keepsItsGates && listed.some((each) => each.name === name) && startsFromNothing(gate)) {
      const again = await choose(c)
      if (again !== gate && !met.has(again) && again?.name === name) throw remade(check.owner, gate)
      keepsItsGates = again === gate
    }
    return prepare(c, meet(gate))
  }

  // A layer is a function too, and passing one where its gate belongs is an easy slip.
  if (!isGate(source) && typeof source === 'function' && !('gates' in source))
    return (c) =>
      andThen(source(c), (gate) => (met.has(gate) ? prepare(c, gate) : prepareNew(c, source, gate)))
  const gate = meet(source)
  return (c) => prepare(c, gate)
}

/** Enters all of these gates or none. */
export function acquirerOf<E extends Env>(
  check: Checker,
  limits: readonly StackedLimit<E>[],
  layer: AdmissionOptions<E>,
): Acquirer<E> {
  const gates: Gate[] = []
  const bindings = limits.map((limit) => bindGate(check, limit, layer, gates))
  return {
    gates,
    sources: limits.map(({ gate }) => gate),
    reserves: limits.some(({ reserve }) => reserve !== undefined),
    acquire(c, held) {
      function add(prepared: RequestAcquisition): void {
        if (prepared.ticket) makeCopyable(prepared.ticket)
        held.push(prepared)
      }
      const preparing = inOrder(bindings, (prepare) => andThen(prepare(c), add))
      return andThen(preparing, () => acquire(held))
    },
  }
}
