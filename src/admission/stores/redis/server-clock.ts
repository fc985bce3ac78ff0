// Where a Redis server's clock stands against ours. Each reply was stamped between our sending and our reading,
// which bounds the difference on both sides; the estimate moves only as far as those bounds force it, so it
// keeps to the early side, is not dragged by a reply that was read late, and follows a clock that steps.

import { US_PER_MS } from '../../algorithms/algorithm.js'

export class ServerClock {
  /** Until the first reply every instant of ours is long past there, so a batch only fetches the time. */
  #aheadMs = -Infinity

  observe(serverUs: number, sentAt: number, readAt: number): void {
    const serverMs = serverUs / US_PER_MS
    const atLeast = serverMs - readAt
    if (this.#aheadMs < atLeast || this.#aheadMs > serverMs - sentAt) this.#aheadMs = atLeast
  }

  toServerUs(localMs: number): number {
    return Math.max(0, Math.floor((localMs + this.#aheadMs) * US_PER_MS))
  }

  toLocalMs(serverUs: number): number {
    return serverUs / US_PER_MS - this.#aheadMs
  }
}
