// The whole-app stack, outermost first: exemptions, the deadline, the caller's pace, overload, the in-flight cap.
// The deadline is outside every callback of the app's, so one that hangs cannot hang the request.
// Its capacity gates never depend on a store.

import type { Context, Env, Next } from 'hono'
import type { Configurable } from '../../admission/core/gate.js'
import { isPromise } from '../../admission/core/maybe-promise.js'
import { checker, configurer, defined } from '../../admission/core/options.js'
import { enterBypass } from '../bypass.js'
import { type Countdown, withDeadline } from '../deadline/countdown.js'
import { createDeadline } from '../deadline/deadline.js'
import { checkLayerOptions, type GateLayer, LAYER_OPTIONS, type LayerOptions } from '../layer.js'
import { type RateLimitOptions, rateLimit } from '../rate-limit.js'
import { refuse } from '../refusal-response.js'
import { stateOf } from '../request-state.js'
import { isNewConnection } from '../runtime/connections.js'
import { routesOf } from '../runtime/matched-routes.js'
import { closeAfterResponse } from '../runtime/node.js'
import { CAPACITY_OPTIONS, type CapacityOptions, capacity } from './capacity.js'
import { type Exempt, exemptions } from './exemptions.js'
import { Lifecycle, lifecycles } from './lifecycle.js'
import type { Health } from './readiness.js'

export interface ProtectOptions<E extends Env = Env> extends LayerOptions<E>, CapacityOptions<E> {
  /** Names the in-flight cap, and prefixes the other gates' names. `requests` by default. */
  name?: string | undefined
  /** Replaces `defaultExemptions`. */
  exempt?: Exempt<E> | undefined
  /** A per-caller limit, applied before anything else. There is none by default. */
  rateLimit?: RateLimitOptions<E> | undefined
  /** By default 30 seconds, not counting the time that a steady upload takes. One that is given is firm. */
  deadlineMs?: number | undefined
}

export type Protection<E extends Env = Env> = GateLayer<E> & {
  /** Refuses new work from now on, and resolves when every handler has ended. */
  drain(): Promise<void>
  /** What `readiness` reports. */
  health(): Health
}

type ProtectNumbers = Record<'deadlineMs' | 'maxInFlight', number>

/**
 * Keeps a server useful under more load than it can serve. It needs no options.
 *
 * @example
 * const protection = protect()
 * app.use(protection)
 * app.get('/ready', readiness(protection))
 */
export function protect<E extends Env = Env>(
  options: ProtectOptions<E> = {},
): Protection<E> & Configurable<ProtectNumbers> {
  const check = checker('protect')
  check.known(options, ['name', 'exempt', 'rateLimit', 'deadlineMs', ...CAPACITY_OPTIONS, ...LAYER_OPTIONS])
  checkLayerOptions(check, options)
  const { skip, dryRun, onRefusal, clock, deadlineMs = 30_000 } = options
  const name = check.name(options.name ?? 'requests')
  check.duration('deadlineMs', deadlineMs, { endless: true })
  const deadline = createDeadline(check, deadlineMs, { name: `${name}-deadline`, dryRun, onRefusal, clock })
  deadline.isDefault = options.deadlineMs === undefined
  const lifecycle = new Lifecycle(deadline.clock)
  const enterExemption = exemptions(check, deadline.clock, options.exempt)

  if (options.rateLimit !== undefined && typeof options.rateLimit !== 'object') {
    check.fail('rateLimit', options.rateLimit, 'options such as { limit: 240, windowMs: 60_000 }')
  }
  const pace =
    options.rateLimit &&
    rateLimit<E>({
      dryRun,
      onRefusal,
      clock: options.rateLimit.store ? undefined : clock,
      ...defined(options.rateLimit),
    })
  const server = capacity<E>(check, name, options)
  const hasNoCallbacks =
    server.isPlain && !pace && !skip && !onRefusal && typeof options.exempt !== 'function'

  async function refuseDraining(c: Context<E>): Promise<void> {
    const fields = {
      reason: 'server_busy',
      cause: 'draining',
      detail: 'The server is shutting down.',
    } as const
    await refuse(c, server.refuse(c, fields), { onRefusal })
    closeAfterResponse(c)
  }

  function admit(c: Context<E>, next: Next): Promise<void> {
    deadline.counters.admitted++
    return server.admit(c, next)
  }

  function proceed(c: Context<E>, next: Next): Promise<unknown> {
    if (lifecycle.phase === 'draining') return refuseDraining(c)
    stateOf(c).whenCertain(lifecycle.handlers.enter())
    return pace ? paced(pace, c, next) : admit(c, next)
  }

  async function paced(pace: GateLayer<E>, c: Context<E>, next: Next): Promise<void> {
    await pace(c, () => admit(c, next))
  }

  async function unlessSkipped(skipping: unknown, c: Context<E>, next: Next, countdown: Countdown) {
    const isSkipped = await skipping
    const state = stateOf(c)
    state.isTurnedAway ||= state.timedOut
    if (state.timedOut) return undefined
    if (!isSkipped) return proceed(c, next)
    countdown.lift()
    return next()
  }

  function protect(c: Context<E>, next: Next): Promise<void> {
    const state = stateOf(c)
    if (!state.reach(protect)) return next()
    server.shedder.onArrival?.(isNewConnection(c))
    lifecycle.onArrival(c)
    const bypass = enterBypass(c) ?? enterExemption(c)
    if (bypass) return next().finally(bypass.release)
    const skipping = skip?.(c)
    if (isPromise(skipping))
      return withDeadline(c, next, deadline, (...rest) => unlessSkipped(skipping, ...rest))
    if (skipping) return next()
    state.isUntouched = hasNoCallbacks && routesOf(c)[0]?.handler === protect
    // Under overload most requests end here, so they are spared the timer.
    const rejected = !pace && !onRefusal && lifecycle.phase !== 'draining' && server.fastReject(c)
    return rejected ? Promise.resolve(refuse(c, rejected)) : withDeadline(c, next, deadline, proceed)
  }

  const configure = configurer<ProtectNumbers>(
    { deadlineMs, maxInFlight: server.bounds.max },
    ['deadlineMs', 'maxInFlight'],
    (check, numbers) => {
      const ms = check.duration('deadlineMs', numbers.deadlineMs, { endless: true })
      server.setMax(check.count('maxInFlight', numbers.maxInFlight))
      deadline.ms = ms
    },
  )

  lifecycles.set(protect, lifecycle)
  return Object.assign(protect, {
    gates: [server.cap, server.shedder, deadline.gate, ...(pace?.gates ?? [])],
    drain: () => lifecycle.drain(),
    health(): Health {
      if (lifecycle.phase !== 'serving') return 'draining'
      const { max, reserved } = server.bounds
      return deadline.overdue.size >= Math.max(1, max - reserved) ? 'stuck' : 'ready'
    },
    configure(changes: Parameters<Configurable<ProtectNumbers>['configure']>[0]): void {
      configure(changes)
      if (changes.deadlineMs !== undefined) deadline.isDefault = false
    },
  })
}
