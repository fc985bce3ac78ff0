// The inner part of `protect`: the load shedder and then the in-flight cap.

import type { Context, Env, Next } from 'hono'
import type { Clock } from '../../admission/core/clock.js'
import type { Gate, MaybePromise, Refusal, Ticket } from '../../admission/core/gate.js'
import { andThen } from '../../admission/core/maybe-promise.js'
import type { Checker } from '../../admission/core/options.js'
import type { RefusalFields } from '../../admission/core/refusal.js'
import { ON_WORKERS } from '../../admission/core/runtime.js'
import { tracer } from '../../admission/core/trace.js'
import { loadShedder } from '../../admission/overload/overload.js'
import type { Queues } from '../../admission/overload/resources/declared-queue.js'
import { slotsWithCounters } from '../../admission/slots/slots.js'
import { acquire } from '../../engine/acquire.js'
import { checkTerms, priced } from '../../engine/terms.js'
import { RequestCall } from '../admit/admission.js'
import { settingsOf } from '../admit/settings.js'
import { RequestTicket, type TicketOptions } from '../admit/ticket.js'
import type { FromRequest, LayerOptions } from '../layer.js'
import { type RequestAcquisition, stateOf } from '../request-state.js'
import { routeName } from '../route-name.js'

/** The options of `protect` that are read here. */
export interface CapacityOptions<E extends Env = Env> {
  /** 4096 by default. With a `priority` function, the last tenth is for critical requests. */
  maxInFlight?: number | undefined
  /** Who is shed last. It runs before auth, so do not take it from anything a caller can forge. */
  priority?: TicketOptions<E>['priority']
  /** Whose load a request is, for fair shedding. It too runs before auth. */
  key?: FromRequest<E, string | undefined> | undefined
  /** How much work waits inside each dependency, as in `{ db: () => pool.waitingCount }`. */
  queues?: Queues | undefined
  /** The kind of work, where one route pattern hides many. Undefined leaves the method and pattern. */
  route?: FromRequest<E, string | undefined> | undefined
  /** Return false to never delay or refuse a request for overload. The deadline, the cap and `drain` still apply. */
  shed?: FromRequest<E, boolean> | undefined
  clock?: Clock | undefined
}

export const CAPACITY_OPTIONS = ['maxInFlight', 'priority', 'key', 'queues', 'route', 'shed', 'clock']

/** A route's name is kept in memory and shown to operators, and may have come from a caller. */
const LONGEST_ROUTE = 200

export interface Capacity<E extends Env> {
  readonly cap: Gate
  readonly shedder: Gate
  /** The cap, and how much of it is kept for critical requests, so that stalled ones cannot lock them out. */
  readonly bounds: { max: number; reserved: number }
  /** Nothing is asked of the app about a request. */
  readonly isPlain: boolean
  setMax(max: number): void
  admit(c: Context<E>, next: Next): Promise<void>
  /** A refusal in the cap's name, counted. */
  refuse(c: Context<E>, fields: RefusalFields): Refusal
  /** The refusal that `admit` is sure to give, if that can be known without running the app's callbacks. */
  fastReject(c: Context<E>): Refusal | undefined
}

function acquisition(gate: Gate, ticket: Ticket | undefined): RequestAcquisition {
  return { source: gate, gate, ticket, entry: undefined, isDone: false }
}

export function capacity<E extends Env>(
  check: Checker,
  name: string,
  options: CapacityOptions<E> & LayerOptions<E>,
): Capacity<E> {
  const { priority, queues, clock, dryRun = false, onRefusal } = options
  const key = check.callback('key', options.key)
  const route = check.callback('route', options.route)
  const shed = check.callback('shed', options.shed)
  checkTerms(check, { priority })
  const isPlain = [priority, key, route, shed].every((option) => option === undefined)

  function boundsOf(max: number): Capacity<E>['bounds'] {
    const reserves = typeof priority === 'function' && max > 1 && max < Infinity
    return { max, reserved: reserves ? Math.ceil(max / 10) : 0 }
  }
  const bounds = boundsOf(check.count('maxInFlight', options.maxInFlight ?? 4096))
  const shedder = loadShedder(check, { name: `${name}-overload`, queues, clock })
  const { gate: cap, counters } = slotsWithCounters({ name, ...bounds, clock })

  function nameRoute(c: Context<E>, found: unknown): void {
    if (found === undefined || found === null || found === '') return
    if (typeof found !== 'string') check.fail('what route returned', found, 'a string, or undefined')
    stateOf(c).route = (found as string).slice(0, LONGEST_ROUTE)
  }

  /** The cap comes second, so that those who wait for the shedder do not fill it. */
  function enterBoth(held: RequestAcquisition[], ticket: Ticket, mayShed: boolean): MaybePromise<void> {
    held.push(acquisition(shedder, mayShed ? ticket : undefined), acquisition(cap, ticket))
    return acquire(held)
  }

  function enter(c: Context<E>, held: RequestAcquisition[]): MaybePromise<void> {
    const ticket = new RequestTicket(c, dryRun)
    if (isPlain) return enterBoth(held, ticket, true)
    const named = andThen(route?.(c), (found) => nameRoute(c, found))
    const ranked = andThen(named, () => priced(check, shedder, { priority }, c, ticket))
    const keyed = andThen(ranked, () => andThen(key?.(c), (whose) => Object.assign(ticket, { key: whose })))
    return andThen(keyed, () => andThen(shed?.(c), (answer) => enterBoth(held, ticket, answer !== false)))
  }

  function refuse(c: Context<E>, fields: RefusalFields): Refusal {
    const refusal = counters.refuse({ route: routeName(c) }, fields)
    tracer?.refusal(refusal, false)
    return refusal
  }

  const gates = [cap, shedder]
  const acquirer = { gates, sources: gates, acquire: enter }
  const settings = settingsOf(check, { dryRun, onRefusal, until: 'handler' }, acquirer)
  return {
    cap,
    shedder,
    bounds,
    isPlain,
    setMax: (max) => cap.configure(Object.assign(bounds, boundsOf(max))),
    admit: (c, next) => new RequestCall(c, next, stateOf(c), settings).run(),
    refuse,
    fastReject(c) {
      if (!isPlain || dryRun) return undefined
      const refusal = shedder.fastReject?.(routeName(c))
      if (refusal) tracer?.refusal(refusal, false)
      // On Workers the holders may have died, which only entering finds out.
      const isFull = !refusal && counters.active >= bounds.max && bounds.max > 0 && !ON_WORKERS
      return isFull ? refuse(c, { reason: 'server_busy' }) : refusal
    },
  }
}
