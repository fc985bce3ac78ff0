// A quota's options, checked, and the terms that they give one key. A look-up that throws, hangs or returns
// nonsense is an error before anything is charged. No message quotes the key.

import { onAbort } from '../core/abort.js'
import type { Clock } from '../core/clock.js'
import type { MaybePromise } from '../core/gate.js'
import { DEFAULT_LEASE_MS } from '../core/lease-reaper.js'
import { andThen, isPromise } from '../core/maybe-promise.js'
import { type Checker, checker } from '../core/options.js'
import type { StoreBinding } from '../stores/binding.js'
import { Calendar } from './calendar.js'
import type { PlanOptions } from './types.js'

type Numbers = Readonly<ReturnType<typeof numbersOf>>

/** What applies to one key at one call. */
export interface Terms extends Numbers {
  readonly limit: number
  readonly anchorMs: number | undefined
  readonly calendar: Calendar
  readonly isShared: boolean
}

/** From 1973 on. Below that, a number is taken for seconds by mistake, as payment providers give them. */
const LEAST_EPOCH_MS = 1e11
const LEAST_EPOCH_SECONDS = 1e8
const MOST_EPOCH_MS = 1e14

export function epochMsOf(check: Checker, option: string, moment: unknown): number {
  const ms = moment instanceof Date ? moment.getTime() : moment
  if (typeof ms !== 'number' || !(ms >= 0 && ms < MOST_EPOCH_MS))
    return check.fail(option, ms, 'a valid Date, or milliseconds since the epoch')
  if (ms === moment && ms >= LEAST_EPOCH_SECONDS && ms < LEAST_EPOCH_MS)
    check.fail(option, ms, 'milliseconds since the epoch; multiply seconds by 1000')
  return Math.floor(ms)
}

function thresholdsOf(check: Checker, { thresholds, onThreshold }: PlanOptions): number[] {
  check.callback('onThreshold', onThreshold)
  if (thresholds === undefined && !onThreshold) return []
  const expected = 'an array of shares of the allowance, such as [0.8, 1]'
  if (!Array.isArray(thresholds)) return check.fail('thresholds', thresholds, expected)
  if (!onThreshold) check.fail('onThreshold', onThreshold, 'given with thresholds')
  for (const share of thresholds) {
    if (!(typeof share === 'number' && share > 0 && share <= 10))
      check.fail('a threshold', share, 'a share of the allowance above 0 and at most 10, such as 0.8 for 80%')
  }
  return [...new Set(thresholds)].sort((a, b) => a - b)
}

/** What `configure` can change. */
export function numbersOf(check: Checker, options: PlanOptions) {
  const {
    limit,
    keepPeriods,
    retryForMs,
    rollover = 0,
    leaseMs = DEFAULT_LEASE_MS,
    lookupTimeoutMs = 2000,
  } = options
  return {
    limit: typeof limit === 'function' ? limit : check.count('limit', limit),
    keepPeriods:
      keepPeriods === undefined ? undefined : check.count('keepPeriods', keepPeriods, { finite: true }),
    rollover: check.count('rollover', rollover),
    leaseMs: check.duration('leaseMs', leaseMs),
    thresholds: thresholdsOf(check, options),
    retryForMs:
      retryForMs === undefined
        ? undefined
        : check.duration('retryForMs', retryForMs, { zero: true, endless: true }),
    lookupTimeoutMs: check.duration('lookupTimeoutMs', lookupTimeoutMs),
  }
}

/** Gives each key its terms. */
export class Plans {
  numbers: Numbers
  readonly calendar: Calendar
  readonly #check: Checker
  readonly #clock: Clock
  readonly #isShared: boolean
  readonly #anchor: number | undefined | ((key: string) => unknown)

  constructor(check: Checker, options: PlanOptions, { name, clock, store }: StoreBinding) {
    const { anchor, period } = options
    const timeZone = options.timeZone ?? 'UTC'
    this.numbers = numbersOf(check, options)
    this.#check = checker(`quota "${name}"`)
    this.#clock = clock
    this.#isShared = store.shared
    this.#anchor =
      anchor === undefined || typeof anchor === 'function' ? anchor : epochMsOf(check, 'anchor', anchor)
    try {
      this.calendar = new Calendar(period, timeZone)
    } catch {
      check.fail('timeZone', timeZone, 'an IANA time zone such as "Europe/Berlin"')
    }
  }

  termsFor(key: string | undefined, signal?: AbortSignal): MaybePromise<Terms> {
    const check = this.#check
    const anchor = this.#anchor
    return andThen(this.#lookUp('limit', this.numbers.limit, key, signal), (found) => {
      const limit = check.count('what limit(key) returned', found)
      if (typeof anchor !== 'function') return this.#terms(limit, anchor)
      return andThen(this.#lookUp('anchor', anchor, key, signal), (moment) =>
        this.#terms(limit, epochMsOf(check, 'what anchor(key) returned', moment)),
      )
    })
  }

  #terms(limit: number, anchorMs: number | undefined): Terms {
    return { anchorMs, calendar: this.calendar, isShared: this.#isShared, ...this.numbers, limit }
  }

  #lookUp(option: string, source: unknown, key: string | undefined, signal?: AbortSignal): unknown {
    if (typeof source !== 'function') return source
    const check = this.#check
    if (typeof key !== 'string') check.fail('the key', key, `a string, for ${option}(key) to look up`)
    const failure = (what: string, cause?: unknown): Error =>
      new Error(`${check.owner}: ${option}(key) ${what}, so nothing was charged`, { cause })
    let found: unknown
    try {
      found = source(key)
    } catch (cause) {
      throw failure('threw', cause)
    }
    if (!isPromise(found)) return found

    const { lookupTimeoutMs } = this.numbers
    const cleanups: (() => void)[] = []
    return new Promise((resolve, reject) => {
      found.then(resolve, (cause) => reject(failure('threw', cause)))
      cleanups.push(
        onAbort(signal, () => reject(signal?.reason)),
        this.#clock.after(lookupTimeoutMs, () =>
          reject(failure(`did not answer within lookupTimeoutMs (${lookupTimeoutMs})`)),
        ),
      )
    }).finally(() => {
      for (const cleanup of cleanups) cleanup()
    })
  }
}
