// Finds a route's unloaded latency and its knee, the concurrency at which the bottleneck is just full. It probes
// at 70% of where the knee is thought to be, and at half of that again for as long as the bottleneck seems full:
//
//   throughput has not fallen, or
//   latency is higher than it used to be, and other routes are queueing that may have taken up the room.

import { type Baseline, Probe } from './probe.js'

const DEPTH = 0.7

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
  /** The first probe has not begun: what ran before it is still draining. */
  draining = true

  constructor(readonly guess: Guess) {
    this.limit = Math.max(1, Math.floor(DEPTH * guess.knee))
  }

  /** The baseline, once a probe has found one that can be trusted. */
  read(now: number, stuckMs: number, hasRivals: boolean): Baseline | undefined {
    const { guess, probe } = this
    this.draining &&= probe.beganAt === undefined
    probe.read(now, stuckMs)
    const { baseline } = probe
    if (!baseline || this.limit === 1) return baseline
    const throughput = this.limit / baseline.meanMs
    const crowdedOut = hasRivals && baseline.meanMs > guess.unloadedMs + baseline.slackMs / 2
    if (throughput < 0.9 * guess.throughput && !crowdedOut) return baseline
    guess.throughput = Math.max(guess.throughput, 0.9 * throughput)
    this.limit = Math.floor(this.limit / 2)
    this.probe = new Probe()
    return undefined
  }
}
