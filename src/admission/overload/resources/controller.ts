// Applies the control law to an inferred queue, one window of ended requests at a time, and says when the baselines
// that it steers by have gone stale.

import { LIMIT, PROBE } from '../constants.js'
import { Sample } from '../latency/sample.js'
import { type Decision, limitFromLatency } from './control-law.js'

export class Controller {
  limit: number
  reason: Decision['reason'] | undefined
  /** In the last window. */
  waitMs = 0
  /** Work per millisecond, lately. */
  throughput: number
  /** Since when the queue has been long, if it is. */
  congestedAt: number | undefined
  #window: { since: number; sample: Sample }
  #windowsWithNoQueue = 0

  /** `probe` had no queue. `capacity` is how many requests the dependency seemed to serve at once. */
  constructor(
    readonly probe: Sample,
    readonly capacity: number,
    readonly since: number,
  ) {
    this.#window = { since, sample: new Sample() }
    this.throughput = capacity
    this.limit = Math.max(1, this.#needed(probe.meanMs))
  }

  /** Returns the reason if the limit was adjusted, which it is only after a window in which it held somebody back. */
  add(tookMs: number, baselineMs: number, heldAt: number, now: number): Decision['reason'] | undefined {
    const { since, sample } = this.#window
    sample.add(tookMs, baselineMs)
    const { waitMs, meanMs } = sample
    if (now - since < Math.max(LIMIT.window.leastMs, meanMs)) return undefined
    const { targetMs, deviationMs } = this.probe
    const samples = LIMIT.window.samples * (1 + 2 * (deviationMs / this.probe.meanMs) ** 2)
    if (sample.count < samples && now - since < LIMIT.window.mostMs) return undefined
    this.#window = { since: now, sample: new Sample() }
    const latencies = { baselineMs: sample.baselineMs, waitMs, targetMs }
    const { limit, reason } = limitFromLatency(this.limit, latencies, this.#windowsWithNoQueue)
    this.waitMs = waitMs
    if (reason === 'long_queue') this.congestedAt ??= since - meanMs
    else if (waitMs < targetMs) this.congestedAt = undefined
    if (heldAt < since) return undefined
    const inUse = sample.workMs / (now - since)
    this.throughput += (inUse - this.throughput) / 3
    this.#windowsWithNoQueue = reason === 'no_queue' ? this.#windowsWithNoQueue + 1 : 0
    // Latency lags behind the limit, and misleads while that moves fast. Throughput does not, and so bounds each rise.
    const most = Math.max(this.limit, LIMIT.mostExcess * this.#needed(sample.baselineMs))
    this.limit = Math.min(limit, most)
    this.reason = reason
    return reason
  }

  /** A dependency that slows down drives the limit down to no effect, and one that recovers hides a queue. */
  isStale(now: number): boolean {
    const { afterMs, latencies, factor } = PROBE.stale
    const hasMoved = this.throughput > factor * this.capacity || this.throughput < this.capacity / factor
    const isOld = now - this.since > afterMs + latencies * this.probe.meanMs
    return this.reason !== 'no_queue' && (isOld || hasMoved)
  }

  /** Little's law: how many are in flight at this throughput, if each waits as long as it should. */
  #needed(baselineMs: number): number {
    return this.throughput * (1 + this.probe.targetMs / baselineMs)
  }
}
