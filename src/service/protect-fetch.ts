// The outbound twin of `protect`: the public layers, in the order that is right for calling a provider.

import { breaker } from '../admission/breaker/breaker.js'
import { systemClock } from '../admission/core/clock.js'
import type { Gate } from '../admission/core/gate.js'
import { checker } from '../admission/core/options.js'
import { slots } from '../admission/slots/slots.js'
import { type FetchWithOptions, fetchWith } from './fetch-with.js'
import { type FollowLimitsOptions, followLimits } from './follow-limits/follow-limits.js'
import { guard } from './guard.js'
import { hasUnreadBody, originOf, withBody } from './http.js'
import { madeOnce } from './made-once.js'
import { type RetryOptions, retry } from './retry.js'
import type { Layer } from './service.js'
import { idleTimeout, timeout } from './timeout.js'

export interface ProtectFetchOptions
  extends FetchWithOptions,
    Pick<FollowLimitsOptions, 'store' | 'clock' | 'key' | 'cost' | 'maxWaitMs'>,
    Pick<RetryOptions, 'attempts' | 'idempotencyKey'> {
  /** Names the gates `NAME`, `NAME-circuit` and `NAME-calls`. Required with a shared store. */
  name?: string | undefined
  /** The most calls open to one origin in this process, each until its body ends. 1,000 by default. */
  maxInFlight?: number | undefined
  /** How long each try may wait for its headers. 10 minutes by default. */
  timeoutMs?: number | undefined
  /** How long a body may send nothing. 10 minutes by default. */
  idleTimeoutMs?: number | undefined
}

/** A `fetch`, with its gates for `metrics()` and the inspector. */
export type ProtectedFetch = typeof fetch & { readonly gates: readonly Gate[] }

/** As long as the LLM providers' own SDKs wait. */
const PATIENCE_MS = 600_000
/** Ten in a row, so that the tries of a few bad calls do not open it for everyone. */
const CIRCUIT = { failures: 10, failureRate: 0.5, coolDownMs: 10_000, trialMs: 10_000 }
const READ_AHEAD_BYTES = 65_536

/** Takes in the start of a body unasked, as a socket does, so that a short one that nobody reads holds no slot. */
const readAhead: Layer<Request, Response> = (inner) => async (request, signal) => {
  const response = await inner(request, signal)
  if (!response.ok || !hasUnreadBody(response)) return response
  const buffer = new ByteLengthQueuingStrategy({ highWaterMark: READ_AHEAD_BYTES })
  const ahead = new TransformStream<Uint8Array, Uint8Array>({}, {}, buffer)
  return withBody(response, response.body.pipeThrough(ahead))
}

/**
 * A `fetch` with retries, a circuit for each origin, the provider's own rate limits, a bound on open calls, and
 * time limits for the headers and for a stalled body. Those with the same options share their state, also in a handler.
 *
 * @example
 * const openai = new OpenAI({ fetch: protectFetch({ name: 'llm' }) })
 */
export function protectFetch(options: ProtectFetchOptions = {}): ProtectedFetch {
  const check = checker('protectFetch')
  check.known(options, [
    ...['name', 'fetch', 'store', 'clock', 'key', 'cost', 'maxWaitMs', 'attempts', 'idempotencyKey'],
    ...['maxInFlight', 'timeoutMs', 'idleTimeoutMs'],
  ])
  const { fetch, attempts, idempotencyKey, maxInFlight, timeoutMs, idleTimeoutMs, ...following } = options
  const { name = 'provider', maxWaitMs = 10_000, store, clock = store?.clock ?? systemClock } = options
  const maxPerKey = check.count('maxInFlight', maxInFlight ?? 1000, { min: 1, finite: true })
  const patience = (option: string, ms = PATIENCE_MS): number => check.duration(option, ms, { endless: true })

  // On Workers a shared store is made in the handler. It keeps the limits itself, however often they are made.
  const sharedLimits = store?.shared && followLimits(following)
  const identity = sharedLimits ? { ...options, clock, store: 'shared', key: null, cost: null } : options
  const kept = madeOnce(identity, (failingIfRemade) => ({
    // A clock of its own is a test's.
    checks: sharedLimits || clock !== systemClock ? [] : [failingIfRemade],
    retries: retry({ attempts, idempotencyKey, clock }),
    circuits: breaker({ name: `${name}-circuit`, ...CIRCUIT, clock }),
    limits: sharedLimits || followLimits(following),
    calls: slots({ name: `${name}-calls`, maxPerKey, maxWaitMs, maxQueue: 1000, clock }),
  }))
  const limits = sharedLimits || kept.limits

  const protectedFetch = fetchWith(
    { fetch },
    ...kept.checks,
    kept.retries,
    guard(kept.circuits, { key: originOf }),
    // Outside the slots, so that one account's waiting calls hold none.
    limits,
    readAhead,
    guard(kept.calls, { key: originOf, until: 'body', stallMs: PATIENCE_MS }),
    timeout(patience('timeoutMs', timeoutMs), { clock }),
    idleTimeout(patience('idleTimeoutMs', idleTimeoutMs), { clock }),
  )
  return Object.assign(protectedFetch, { gates: [kept.circuits, ...limits.gates, kept.calls] })
}
