// CPU that no start or end of a request accounts for, such as work between two awaits. It shows only as long
// turns of the loop, and is shared out over the requests of about the last second:
//
//   per request = hidden time / mean of (starts, ends)
//
// One pause is a small part of that second, so it holds nothing back. Starts alone would understate the cost
// while they outrun ends, and ends alone would overstate it on a route that takes seconds.

const MEMORY_MS = 500

export class HiddenCpu {
  #ms = 0
  #requests = 0
  #fadedAt = 0

  get perRequestMs(): number {
    return this.#ms / Math.max(1, this.#requests)
  }

  add(ms: number, now: number): void {
    this.#fade(now)
    this.#ms += ms
  }

  /** Notes a request's start, or its end. */
  count(now: number): void {
    this.#fade(now)
    this.#requests += 0.5
  }

  #fade(now: number): void {
    if (now - this.#fadedAt < 1) return
    const kept = Math.exp((this.#fadedAt - now) / MEMORY_MS)
    this.#ms *= kept
    this.#requests *= kept
    this.#fadedAt = now
  }
}
