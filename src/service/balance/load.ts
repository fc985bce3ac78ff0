// What a balancer knows of one service, as tower's peak EWMA:
//
//   cost = latency x (1 + calls in flight + 20 x recent failures)
//
// A failure weighs as calls in flight, and never lowers the latency, so failing fast attracts nothing. Both fade
// while the service is passed over, so it is tried again, and is back in full use as soon as it answers well.

import type { Outcome } from '../../admission/core/gate.js'

/** The balancer's time, in milliseconds and in calls made. */
export interface Moment {
  ms: number
  calls: number
}

const CALLS_PER_FAILURE = 20
/** Figures halve when both of these have passed, so that neither a quiet balancer nor a busy one probes often. */
const HALF_LIFE: Moment = { ms: 2000, calls: 20 }
/** How far a quicker answer moves the latency. A slower one replaces it. */
const SMOOTHING = 0.2
/** Workers' clock stands still between I/O, and a latency of 0 would hide the load. */
const LEAST_LATENCY_MS = 0.01

export class Load {
  #latencyMs: number | undefined
  #inFlight = 0
  #failures = 0
  #fadedAt: Moment

  constructor(private readonly now: () => Moment) {
    this.#fadedAt = now()
  }

  /** A service that has not answered yet is taken to be as quick as its rival. */
  isAbove(rival: Load): boolean {
    this.#fade()
    rival.#fade()
    const latencyRatio = this.#latencyMs && rival.#latencyMs ? this.#latencyMs / rival.#latencyMs : 1
    return latencyRatio * this.#weight() > rival.#weight()
  }

  /** Counts a call while it is in flight, and then how it went. */
  async measure<T>(call: () => Promise<[T, Outcome]>): Promise<[T, Outcome]> {
    const startedMs = this.#fade().ms
    this.#inFlight++
    const [result, outcome] = await call().finally(() => {
      this.#fade()
      this.#inFlight--
    })
    if (outcome === 'failed') this.#failures++
    const latencyMs = Math.max(LEAST_LATENCY_MS, this.now().ms - startedMs)
    const known = this.#latencyMs ?? latencyMs
    if (latencyMs > known) this.#latencyMs = latencyMs
    else if (outcome === 'ok') this.#latencyMs = known + SMOOTHING * (latencyMs - known)
    return [result, outcome]
  }

  #weight(): number {
    // Rounded, so that an old failure ends, and does not lose every tie for ever.
    return 1 + this.#inFlight + Math.round(CALLS_PER_FAILURE * this.#failures)
  }

  #fade(): Moment {
    const now = this.now()
    const { ms, calls } = this.#fadedAt
    const kept = 0.5 ** Math.min((now.ms - ms) / HALF_LIFE.ms, (now.calls - calls) / HALF_LIFE.calls)
    this.#fadedAt = now
    this.#failures *= kept
    // A service whose calls hang must not come to look quick.
    if (this.#latencyMs && this.#inFlight === 0)
      this.#latencyMs = Math.max(LEAST_LATENCY_MS, this.#latencyMs * kept)
    return now
  }
}
