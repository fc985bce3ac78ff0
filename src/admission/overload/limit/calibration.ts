// Finds a route's unloaded latency and its knee, the concurrency at which the bottleneck is just full. It probes
// at 70% of where the knee is thought to be, and at half of that again for as long as the bottleneck seems full:
//
//   throughput has not fallen, or
//   latency is higher than it used to be, other routes may have taken up the room, and the last halving helped.
//
// A probe starts afresh if another route was above its knee meanwhile.

import { type Baseline, Probe } from './probe.js'
import type { ProbeRounds } from './probe-rounds.js'

const DEPTH = 0.7
/** A halving has helped if it cut the latency to this share. */
const HELPED = 0.85
/** How long other routes are waited for, by how this one's latency looks. */
const PATIENCE_MS = { usual: 1000, high: 5000 }

/** What is known from before. */
export interface Guess {
  knee: number
  unloadedMs: number
  /** Requests per millisecond with the bottleneck full. */
  throughput: number
}

export class Calibration {
  limit: number
  probe = new Probe()
  /** When the first probe began. Until then, what ran before it is still draining. */
  #beganAt: number | undefined
  #lastMs = Infinity

  constructor(readonly guess: Guess) {
    this.limit = Math.max(1, Math.floor(DEPTH * guess.knee))
  }

  get draining(): boolean {
    return (this.#beganAt ?? this.probe.beganAt) === undefined
  }

  /** What the current probe has measured, once it is done. */
  read(now: number, stuckMs: number, rounds: ProbeRounds): Baseline | undefined {
    const { probe } = this
    this.#beganAt ??= probe.beganAt
    probe.read(now, stuckMs)
    const { beganAt = now, soFar } = probe
    if (soFar && rounds.crowdedAt > beganAt) {
      const patienceMs = this.#isHigh(soFar) ? PATIENCE_MS.high : PATIENCE_MS.usual
      if (now - (this.#beganAt ?? now) < patienceMs) this.probe = new Probe()
    }
    return this.probe.baseline
  }

  /** Probes again at half the limit, if the bottleneck still seems full. */
  deepen(baseline: Baseline, hasRivals: boolean): boolean {
    const { guess } = this
    const throughput = this.limit / baseline.meanMs
    const crowdedOut = hasRivals && this.#isHigh(baseline) && baseline.meanMs < HELPED * this.#lastMs
    if (this.limit === 1 || (throughput < 0.9 * guess.throughput && !crowdedOut)) return false
    guess.throughput = Math.max(guess.throughput, 0.9 * throughput)
    this.#lastMs = baseline.meanMs
    this.limit = Math.floor(this.limit / 2)
    this.probe = new Probe()
    return true
  }

  #isHigh({ meanMs, slackMs }: Baseline): boolean {
    return meanMs > this.guess.unloadedMs + slackMs / 2
  }
}
