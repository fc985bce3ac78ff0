// The requests that one route has running. One that has run several times longer than the route's slow
// requests do is stuck on something else, such as a trickling upload, and stops counting against the limit.

import type { Run } from './slowdown.js'

/** Each ended request leaves this much weight to those before it. */
const MEMORY = 63 / 64

export class Running {
  /** Stuck ones included. */
  all = 0
  readonly #counted = new Set<Run>()
  #totalMs = 0
  #totalSquares = 0

  /** Three times the latency at which the route spends its time: a mean that quick answers cannot dilute. */
  get stuckMs(): number {
    return 100 + (this.#totalMs > 0 ? (3 * this.#totalSquares) / this.#totalMs : 0)
  }

  /** How long the oldest that still counts has run. */
  longestMs(now: number): number {
    return now - (this.#counted.values().next().value?.startedAt ?? now)
  }

  count(now: number): number {
    const { stuckMs } = this
    for (const run of this.#counted) {
      if (now - run.startedAt < stuckMs) break
      this.#counted.delete(run)
    }
    return this.#counted.size
  }

  start(now: number): Run {
    const run = { startedAt: now, crowd: this.all++, tookMs: Infinity }
    this.#counted.add(run)
    return run
  }

  end(run: Run, now: number): void {
    run.tookMs = now - run.startedAt
    this.all--
    this.#counted.delete(run)
    this.#totalMs = MEMORY * this.#totalMs + run.tookMs
    this.#totalSquares = MEMORY * this.#totalSquares + run.tookMs ** 2
  }
}
