// A fetch layer that keeps to a provider's limits without being given them. It never repeats a call or changes a
// response: a 429 goes to the caller, or to a `retry` outside, and it is the calls after it that wait.

import type { GateCounters } from '../../admission/core/counters.js'
import { createGate } from '../../admission/core/create-gate.js'
import type { Configurable, Gate, MaybePromise, Ticket } from '../../admission/core/gate.js'
import { type Checker, checker, configurer } from '../../admission/core/options.js'
import { queueBoundsOf } from '../../admission/core/queue-options.js'
import { type BindingOptions, bindStore } from '../../admission/stores/binding.js'
import { type Acquisition, undo } from '../../engine/permits.js'
import { accountOf } from '../credentials.js'
import { FETCH_CALL } from '../fetch-with.js'
import { isRequest } from '../http.js'
import { type Result, unwrap, wasRefused } from '../result.js'
import { defineLayer, type Layer, type Service } from '../service.js'
import { throughGates } from '../through-gates.js'
import { adviceIn, type ProviderAdvice } from './advice.js'
import { type Exchange, providerClocks } from './provider-clock.js'
import { type ProviderPermit, providerGateParts } from './provider-gate.js'
import type { Call } from './provider-state.js'
import { routeOf } from './routes.js'

export interface FollowLimitsOptions extends BindingOptions {
  /**
   * Each origin and credential has limits of its own. A function divides those further, as by model. A string names
   * one set of limits that all calls share.
   */
  key?: string | ((request: Request) => MaybePromise<string>) | undefined
  /** What a call takes from a limit on tokens. 1 by default. To read the body, read `request.clone()`. */
  cost?: number | ((request: Request) => MaybePromise<number>) | undefined
  /** The longest a call may wait for its turn. 10 seconds by default. */
  maxWaitMs?: number | undefined
  /** The most calls that may wait at once, for each key. 1,000 by default. */
  maxQueue?: number | undefined
  /** The longest that one response can hold calls back, whatever it says. 5 minutes by default. */
  maxPauseMs?: number | undefined
  /** Whether to learn a rate from 429s that keep coming. With `false` they only pause. True by default. */
  learn?: boolean | undefined
  /** Reads limits that a provider spells in a way of its own. To read the body, read `response.clone()`. */
  read?: ((response: Response) => MaybePromise<ProviderAdvice | undefined>) | undefined
}

const NUMBERS = ['maxWaitMs', 'maxQueue', 'maxPauseMs'] as const

export interface FollowLimitsLayer
  extends Layer<Request, Response>,
    Configurable<Pick<FollowLimitsOptions, 'maxWaitMs' | 'maxQueue' | 'maxPauseMs'>> {
  /** For `metrics()`. */
  readonly gates: readonly Gate[]
}

function settingsOf(check: Checker, options: FollowLimitsOptions) {
  const { maxWaitMs = 10_000, maxQueue = 1000, maxPauseMs = 300_000, learn = true } = options
  return {
    ...queueBoundsOf(check, { maxWaitMs, maxQueue }),
    maxPauseMs: check.duration('maxPauseMs', maxPauseMs),
    learn: check.oneOf('learn', learn, [true, false]),
  }
}

/**
 * Makes calls wait as the provider's rate-limit headers, `Retry-After` and 429s say, and throws `RefusedError`
 * for one that would wait longer than `maxWaitMs`.
 *
 * @example
 * const api = fetchWith(retry(), followLimits({ name: 'github', maxWaitMs: 10_000 }), timeout(5000))
 */
export function followLimits(options: FollowLimitsOptions = {}): FollowLimitsLayer {
  const check = checker('followLimits')
  check.known(options, ['name', 'key', 'cost', ...NUMBERS, 'learn', 'read', 'store', 'clock'])
  const { key, cost = 1 } = options
  const read = check.callback('read', options.read)
  const binding = bindStore(check, options, 'provider')
  const { name, clock } = binding
  const settings = settingsOf(check, options)
  const configure = configurer(options, NUMBERS, (by, to) => Object.assign(settings, settingsOf(by, to)))
  const parts = (counters: GateCounters) => ({ ...providerGateParts(binding, counters, settings), configure })
  const gate = createGate(name, parts, { clock })
  const withProviderTime = providerClocks(clock)

  const checkedKey = (key: unknown): string =>
    typeof key === 'string' ? key : check.fail('key', key, 'a string')
  const checkedCost = (cost: unknown): number =>
    typeof cost === 'number' && cost >= 0 && cost <= Number.MAX_SAFE_INTEGER
      ? cost
      : check.fail('cost', cost, 'a finite number from 0 up')
  if (key !== undefined && typeof key !== 'function') checkedKey(key)
  if (typeof cost !== 'function') checkedCost(cost)

  async function ticketOf(request: Request, signal: AbortSignal | undefined): Promise<Ticket & Call> {
    if (!isRequest(request)) check.fail('the input', request, 'a Request; put this layer in fetchWith')
    const part = typeof key === 'function' ? ` ${checkedKey(await key(request))}` : ''
    return {
      key: typeof key === 'string' ? key : accountOf(request) + part,
      cost: checkedCost(typeof cost === 'function' ? await cost(request) : cost),
      // A `key` of the user's own already says which calls share their limits.
      routeDigest: key === undefined ? routeOf(request) : undefined,
      wasThrottled: FETCH_CALL.find(signal)?.wasThrottled,
      signal,
    }
  }

  async function finish(held: Acquisition[], result: Result<Exchange>, signal?: AbortSignal) {
    if (wasRefused(result)) await undo(held, 'refused')
    const { response, serverNowMs } = unwrap(result)
    const call = FETCH_CALL.find(signal)
    if (call && response.status === 429) call.wasThrottled = true
    const advice = await adviceIn(response, serverNowMs, { read, clock, maxPauseMs: settings.maxPauseMs })
    // Awaited, so that the caller's next call, on any replica, already knows.
    for (const { entry } of held) await (entry as ProviderPermit).hear?.(advice)
    return response
  }

  const layer = defineLayer('followLimits', (inner: Service<Request, Response>) =>
    throughGates({ limits: [{ gate, ticketOf }] }, withProviderTime(inner), finish),
  )
  return Object.assign(layer, { gates: [gate], configure })
}
