// Steers a route's limit so that a short queue stays at its bottleneck. With S the unloaded latency, once a
// window in which the limit held anyone back:
//
//   limit x= sqrt((S + claim x slack) / mean latency)
//
// and while no queue shows at all, it grows by a step that doubles. Starts are spread over time as well:
// requests that start together end together, and all who come between would wait a whole latency.

import type { Baseline } from './probe.js'

const WINDOW = { leastMs: 50, leastRuns: 16, patienceMs: 500 }
/** A baseline this old, plus fifty latencies, is measured again. */
const BASELINE_LASTS_MS = 8000

/** The requests that ended in one stretch of time. */
export class Window {
  runs = 0
  totalMs = 0
  /** Whether the limit held anyone back. */
  limited = false

  constructor(readonly since: number) {}

  get meanMs(): number {
    return this.totalMs / this.runs
  }

  /** Requests ended per millisecond. */
  throughput(now: number): number {
    return this.runs / Math.max(1, now - this.since)
  }

  isWhole(now: number): boolean {
    const elapsedMs = now - this.since
    const enough = this.runs >= WINDOW.leastRuns || elapsedMs >= WINDOW.patienceMs
    return enough && elapsedMs >= Math.max(WINDOW.leastMs, this.meanMs)
  }
}

export class Steering {
  limit: number
  /** Smoothed over a few windows. */
  throughput: number
  #meanMs: number
  #step = 0
  #highWindows = 0

  constructor(
    readonly baseline: Baseline,
    readonly firstThroughput: number,
    readonly since: number,
    most: number,
  ) {
    this.throughput = firstThroughput
    this.#meanMs = baseline.meanMs
    this.limit = Math.max(
      1,
      Math.min(most, firstThroughput * baseline.meanMs) * (1 + baseline.slackMs / baseline.meanMs),
    )
  }

  /** The latency to expect with no queue: the baseline's, unless the route has since been quicker. */
  get unloadedMs(): number {
    return Math.min(this.baseline.meanMs, this.#meanMs)
  }

  /** The concurrency at which the bottleneck is just full, by the larger of then and now. */
  get knee(): number {
    return Math.min(this.limit, Math.max(this.throughput, this.firstThroughput) * this.unloadedMs)
  }

  steer(window: Window, claim: number, now: number): void {
    const { meanMs: unloadedMs, slackMs } = this.baseline
    const { meanMs } = window
    const targetMs = unloadedMs + claim * slackMs
    this.#meanMs = meanMs
    this.throughput += (window.throughput(now) - this.throughput) * Math.min(1, (now - window.since) / 250)
    this.#highWindows = meanMs > targetMs + slackMs / 2 ? this.#highWindows + 1 : 0
    const unqueued = meanMs < unloadedMs + slackMs / 4
    this.#step = unqueued ? Math.min(this.limit / 2, Math.max(0.5, this.limit / 32, 2 * this.#step)) : 0
    const factor = Math.max(0.8, Math.min(1.5, Math.sqrt(targetMs / meanMs)))
    this.limit = Math.max(1, this.limit * factor, unqueued ? this.limit + this.#step : 0)
  }

  /** Whether S has probably changed: throughput has moved by half, or cutting the limit does not help. */
  isStale(now: number): boolean {
    const moved = Math.abs(Math.log(this.throughput / this.firstThroughput)) > Math.log(1.5)
    const old = now - this.since > BASELINE_LASTS_MS + 50 * this.baseline.meanMs
    return old || (moved && this.#step === 0) || this.#highWindows >= 4
  }
}
