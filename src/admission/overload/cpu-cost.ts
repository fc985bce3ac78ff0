// What one route's requests cost the event loop: before their first await, and after their last.

/** Less than this is about what a refusal costs, so holding such work back would gain nothing. */
const TRIFLING_MS = 0.25

/** One outlier is more likely a pause of the whole process than this route's doing, so it is clipped. */
function smoothed(meanMs: number, ms: number): number {
  return meanMs + (Math.min(ms, 4 * meanMs + 2) - meanMs) / 8
}

export class CpuCost {
  tailMs = 0
  #headMs = 0

  get hasHeavyTail(): boolean {
    return this.tailMs >= TRIFLING_MS
  }

  get isTrifling(): boolean {
    return this.#headMs < TRIFLING_MS && !this.hasHeavyTail
  }

  measureHead(ms: number): void {
    this.#headMs = smoothed(this.#headMs, ms)
  }

  measureTail(ms: number): void {
    this.tailMs = smoothed(this.tailMs, ms)
  }
}
