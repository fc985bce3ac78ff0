// Estimates what requests cost the event loop. The figures are elapsed times, so all of them grow together in a
// process that is new or short of CPU.

import { CPU } from '../constants.js'

/** Milliseconds for each request, lately. */
export class MeanCost {
  #totalMs = 0
  #requests = 0
  #fadedAt = 0

  get ms(): number {
    return this.#totalMs / Math.max(CPU.leastRequests, this.#requests)
  }

  /** Starts afresh if nothing has been counted since `at`. */
  forgetBefore(at: number): void {
    if (this.#fadedAt < at) this.#totalMs = this.#requests = 0
  }

  /** Adds one request's cost. */
  add(ms: number, now: number): void {
    this.count(1, now)
    this.#totalMs += Math.min(ms, CPU.clip.times * this.ms + CPU.clip.plusMs)
  }

  /** Adds a cost that `requests` have caused between them. They are counted apart. */
  addShared(ms: number, requests: number): void {
    this.#totalMs += Math.min(ms, CPU.clip.times * this.#totalMs + CPU.clip.hiddenMs * requests)
  }

  count(requests: number, now: number): void {
    if (now - this.#fadedAt >= 1) {
      const least = Math.min(1, CPU.leastRequests / this.#requests)
      const kept = Math.max(least, Math.exp((this.#fadedAt - now) / CPU.memoryMs))
      this.#totalMs *= kept
      this.#requests *= kept
      this.#fadedAt = now
    }
    this.#requests += requests
  }
}

/** What one route's requests compute before their first await, and after their last. */
export class RouteCost {
  readonly head = new MeanCost()
  readonly tail = new MeanCost()
}
