// Within any window:  retries <= ratio x calls + minPerSecond x seconds
//
// A limit on attempts multiplies the load on a service just when it can least bear it. A budget bounds the
// extra load instead. The window slides in tenths, and there is no timer.

import { RollingWindow } from '../admission/breaker/rolling-window.js'
import { type Clock, clockOf } from '../admission/core/clock.js'
import { type Checker, checker } from '../admission/core/options.js'
import { recent } from './recent.js'

export interface RetryBudgetOptions {
  /** Retries earned by each call. 0.2 by default. */
  ratio?: number | undefined
  /** Retries allowed however few the calls. 10 by default. */
  minPerSecond?: number | undefined
  /** How long calls and retries are remembered. 10 seconds by default. */
  windowMs?: number | undefined
  clock?: Clock | undefined
}

export interface RetryBudgetStats {
  /** First tries that reached the service. */
  calls: number
  /** Retries and hedges paid for. */
  retries: number
  /** Retries and hedges that it could not pay for. */
  denied: number
  /** How many it could pay for now. */
  available: number
}

/** Keeps 100 x 0.29, which is 28.999999999999996, from rounding down. */
const ROUNDING = 1e-9

export class RetryBudget {
  /** @internal Set by `retry`, so that a `hedge` on the same budget does not count each call again. */
  fundedByRetry = false
  readonly #totals = { calls: 0, retries: 0, denied: 0 }
  readonly #window = new RollingWindow(() => ({ calls: 0, retries: 0 }))
  readonly #terms: { ratio: number; floor: number; windowMs: number; clock: Clock }

  /** @internal */
  constructor(ratio: number, floor: number, windowMs: number, clock: Clock) {
    this.#terms = { ratio, floor, windowMs, clock }
  }

  /** @internal Counts a first try. */
  deposit(): void {
    this.#window.slide(this.#terms.clock.now(), this.#terms.windowMs).calls++
    this.#totals.calls++
  }

  /** @internal Pays for one retry if it can, and returns the function that takes the payment back. */
  withdraw(): (() => void) | undefined {
    if (this.stats().available < 1) return void this.#totals.denied++
    const counts = [this.#window.slide(this.#terms.clock.now(), this.#terms.windowMs), this.#totals]
    for (const count of counts) count.retries++
    return () => {
      for (const count of counts) count.retries--
    }
  }

  stats(): RetryBudgetStats {
    const { ratio, floor, windowMs, clock } = this.#terms
    this.#window.slide(clock.now(), windowMs)
    const balance = floor + ratio * this.#window.sum('calls') - this.#window.sum('retries')
    return { ...this.#totals, available: Math.max(0, Math.floor(balance + ROUNDING)) }
  }
}

/**
 * Bounds retries and hedges to a share of recent calls, plus a small floor. Give each remote service its own.
 *
 * @example
 * const budget = retryBudget({ ratio: 0.1 })
 * const api = fetchWith(retry({ budget }), hedge({ afterMs: 200, budget }))
 */
export function retryBudget(options: RetryBudgetOptions = {}): RetryBudget {
  const check = checker('retryBudget')
  check.known(options, ['ratio', 'minPerSecond', 'windowMs', 'clock'])
  const { ratio = 0.2, minPerSecond = 10, windowMs = 10_000 } = options
  const clock = clockOf(check, options.clock)
  for (const [option, value] of Object.entries({ ratio, minPerSecond })) {
    if (!Number.isFinite(value) || value < 0) check.fail(option, value, 'a finite number from 0 up')
  }
  return new RetryBudget(ratio, (minPerSecond * check.duration('windowMs', windowMs)) / 1000, windowMs, clock)
}

/** The budgets that a layer's `budget` option asks for, by whom they pay for. By default each has its own. */
export function budgetsFrom(check: Checker, option: RetryBudget | false | undefined, clock: Clock) {
  const given = option === false ? new RetryBudget(0, Infinity, 1000, clock) : option
  if (given !== undefined && !(given instanceof RetryBudget))
    check.fail('budget', option, 'a retryBudget(), or false')
  const budgets = new Map<string, RetryBudget>()
  return (whose: string, terms?: RetryBudgetOptions): RetryBudget =>
    given ?? recent(budgets, whose, () => retryBudget({ ...terms, clock }))
}
