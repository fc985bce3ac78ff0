// Steers a route's limit so that a short queue stays at its bottleneck. With S the unloaded latency, after each
// window in which the limit held anyone back:
//
//   limit x= sqrt((S + claim x slack) / mean latency)
//
// and while no queue shows at all, it grows by a step that doubles.

import type { Guess } from './calibration.js'
import type { Baseline } from './probe.js'
import type { Window } from './window.js'

/** A baseline this old, plus fifty latencies, is measured again. */
const BASELINE_LASTS_MS = 8000
const THROUGHPUT_MEMORY_MS = 250

export class Steering {
  limit: number
  /** Requests ended per millisecond, lately. */
  throughput: number
  /** The latency to expect with no queue: the baseline's, unless the route has since been quicker. */
  unloadedMs: number
  readonly #baseline: Baseline
  readonly #first: { throughput: number; at: number }
  #step = 0
  #highWindows = 0

  /** `knee` is the concurrency at which the bottleneck is just full. */
  constructor(baseline: Baseline, knee: number, now: number) {
    this.#baseline = baseline
    this.unloadedMs = baseline.meanMs
    this.throughput = knee / baseline.meanMs
    this.#first = { throughput: this.throughput, at: now }
    this.limit = Math.max(1, this.throughput * (baseline.meanMs + baseline.slackMs))
  }

  /** Where the next calibration starts. A dependency that slows down loses throughput but keeps its knee. */
  get guess(): Guess {
    const { throughput } = this
    const unloadedMs = this.#baseline.meanMs
    const knee = Math.min(this.limit, Math.max(throughput, this.#first.throughput) * unloadedMs)
    return { knee, unloadedMs, throughput }
  }

  get spread(): number {
    return this.#baseline.deviationMs / this.#baseline.meanMs
  }

  isUnqueued({ meanMs }: Window): boolean {
    return meanMs < this.#baseline.meanMs + this.#baseline.slackMs / 4
  }

  /** `bestClaim` is that of any route with a limit, which may keep the queue longer than this one would. */
  steer(window: Window, claim: number, bestClaim: number, now: number): void {
    const { meanMs: baseMs, slackMs } = this.#baseline
    const { meanMs } = window
    const targetMs = baseMs + claim * slackMs
    const memoryMs = THROUGHPUT_MEMORY_MS * (1 + this.spread) + 2 * baseMs
    const weight = Math.min(1, (now - window.since) / memoryMs)
    this.throughput += (window.throughput(now) - this.throughput) * weight
    this.unloadedMs = Math.min(baseMs, meanMs)
    this.#highWindows = meanMs > baseMs + (bestClaim + 0.5) * slackMs ? this.#highWindows + 1 : 0
    const unqueued = this.isUnqueued(window)
    this.#step = unqueued ? Math.min(this.limit / 2, Math.max(0.5, this.limit / 32, 2 * this.#step)) : 0
    const factor = Math.max(0.8, Math.min(1.5, Math.sqrt(targetMs / meanMs)))
    this.limit = Math.max(1, this.limit * factor, unqueued ? this.limit + this.#step : 0)
  }

  /**
   * Whether S has probably changed: cutting the limit does not help, or throughput has settled elsewhere with no
   * rival to have taken or left it.
   */
  isStale(hasRivals: boolean, now: number): boolean {
    const moved = Math.abs(Math.log(this.throughput / this.#first.throughput)) > Math.log(1.5)
    const old = now - this.#first.at > BASELINE_LASTS_MS + 50 * this.#baseline.meanMs
    return old || (moved && !hasRivals && this.#step === 0) || this.#highWindows >= 4
  }
}
