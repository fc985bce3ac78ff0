// What one response tells its caller to do. Everything in it is checked and capped here, so that neither a
// provider's headers nor a `read` hook can put more than these bounds into the shared state.

import type { Clock } from '../../admission/core/clock.js'
import type { MaybePromise } from '../../admission/core/gate.js'
import { rejectionOf, shouldRetry } from '../rejection.js'
import { retryAfterMs } from '../retry-after.js'
import { numberIn, type ProviderLimit, type Reading, readLimits } from './limit-headers.js'

/** What a `read` hook found in a response. A field that is left out is read from the usual headers. */
export interface ProviderAdvice {
  limits?: readonly ProviderLimit[] | undefined
  /** How long every caller should wait. */
  retryAfterMs?: number | undefined
  /** Whether the provider turned the call away for coming too fast. By default a 429 is that, unless it is about the request. */
  throttled?: boolean | undefined
}

export interface Advice {
  reports: Report[]
  /** 0 if it asks for none. */
  pauseMs: number
  /** The pause is for every route, and not only this call's. */
  pausesAll: boolean
  /** `perhaps` is a 429 that names no wait and no spent limit. By itself it may be about that one call. */
  throttled: 'yes' | 'perhaps' | 'no'
  succeeded: boolean
}

/** What one response said of one limit. */
export type Report = NonNullable<ReturnType<typeof reportOf>>

export const MOST_LIMITS = 8
const DEFAULT_RESET_MS = 1000
const LONGEST_NAME = 64
/** What GitHub asks for after a secondary limit that names no wait. */
const SECONDARY_LIMIT_MS = 60_000
/** With this share of each limit left, the provider has room for other calls. */
const ROOM = 0.1

function amount(value: unknown): number | undefined {
  return typeof value === 'number' && value >= 0 ? Math.min(value, Number.MAX_SAFE_INTEGER) : undefined
}

function reportOf(reading: Reading, maxPauseMs: number) {
  const remaining = amount(reading?.remaining)
  if (remaining === undefined) return undefined
  // A limit below what remains of it is no limit.
  const limit = (amount(reading.limit) ?? 0) >= Math.max(1, remaining) ? amount(reading.limit) : undefined
  const resetMs = amount(reading.resetMs) ?? DEFAULT_RESET_MS
  return {
    name: String(reading.name).slice(0, LONGEST_NAME),
    unit: reading.unit === 'cost' ? reading.unit : ('requests' as const),
    remaining,
    limit,
    resetMs,
    holdMs: Math.min(resetMs, maxPauseMs),
    roundingMs: amount(reading.roundingMs) ?? 1,
    /** How fast it refills, if it is a token bucket. */
    refillPerMs:
      reading.mayRefill && limit && amount(reading.resetMs) ? (limit - remaining) / resetMs : undefined,
  }
}

function throttlingIn(response: Response, reports: Report[], askedMs = 0): Advice['throttled'] {
  if (response.status !== 429) return 'no'
  if (reports.some(({ remaining }) => remaining === 0)) return 'yes'
  // Under a limit on tokens a large call is turned away, and told to wait, while small ones still fit.
  const hasRoom =
    reports.some(({ unit }) => unit === 'cost') &&
    reports.every(({ remaining, limit = Infinity }) => remaining >= ROOM * limit)
  if (askedMs && !hasRoom) return 'yes'
  return shouldRetry(response) === false ? 'no' : 'perhaps'
}

type Reader = (response: Response) => MaybePromise<ProviderAdvice | undefined>

export async function adviceIn(
  response: Response,
  serverNowMs: number,
  { read, clock, maxPauseMs }: { read: Reader | undefined; clock: Clock; maxPauseMs: number },
): Promise<Advice> {
  const rejection = await rejectionOf(response, clock)
  // The call has been made, so a fault in the hook must not lose its response.
  const own = (read && (await (async () => read(response))().catch(console.error))) || {}
  const { headers, status } = response
  const isAboutRate = rejection !== 'too_large' && rejection !== 'no_credit'
  // On a success or a redirect Retry-After says when to poll, and on a conflict when that one call may end.
  const mayPause = isAboutRate && status >= 400 && status !== 409
  const askedMs = mayPause ? retryAfterMs(headers, serverNowMs) : undefined
  // A cached response's figures are old.
  const isStale = numberIn(headers.get('age')) || rejection === 'no_credit'
  const isSpent = status === 429 && isAboutRate && !askedMs
  const stated = isStale ? [] : readLimits(headers, serverNowMs, isSpent)
  const readings: Reading[] = Array.isArray(own.limits) ? own.limits : stated
  const reports = readings.flatMap((reading) => reportOf(reading, maxPauseMs) ?? []).slice(0, MOST_LIMITS)

  const isSecondary = rejection === 'secondary_limit'
  const ownMs = amount(own.retryAfterMs)
  const pauseMs = ownMs ?? askedMs ?? (isSecondary ? SECONDARY_LIMIT_MS : 0)
  const isThrottled = own.throttled ?? (isSecondary || (status === 429 && ownMs !== undefined) || undefined)
  const usual = isAboutRate ? throttlingIn(response, reports, askedMs) : 'no'
  return {
    reports,
    pauseMs: Math.min(pauseMs, maxPauseMs),
    pausesAll: isSecondary || ownMs !== undefined,
    throttled: isThrottled === undefined ? usual : isThrottled ? 'yes' : 'no',
    succeeded: status < 400,
  }
}
