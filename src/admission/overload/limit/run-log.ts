// A route's recent requests, in order of start. It is bounded, and searched for a queue only when the crowd
// has grown or some time has passed, so that a healthy route pays next to nothing.

import { findQueue, type Onset } from './queueing.js'
import { LEAST_LATE, type Run } from './slowdown.js'

const LENGTH = { least: 1024, most: 8192 }
const SEARCH_EVERY_MS = { least: 10, most: 100 }

export class RunLog {
  #runs: Run[] = []
  #trimAtLength = 2 * LENGTH.least
  #searchedAt = -Infinity
  #leastRunning = 0
  #onset: Onset | undefined

  add(run: Run): void {
    if (this.#runs.push(run) >= this.#trimAtLength) this.#trim()
  }

  /** The onset of a queue, as of the latest search; undefined if there is none. */
  findQueue(running: number, now: number): Onset | undefined {
    this.#leastRunning = Math.min(this.#leastRunning, running)
    if (running <= LEAST_LATE) return undefined
    const { least, most } = SEARCH_EVERY_MS
    if (now - this.#searchedAt >= (running > 1.1 * this.#leastRunning ? least : most)) {
      this.#searchedAt = now
      this.#leastRunning = running
      this.#onset = findQueue(this.#runs, running, now)
    }
    return this.#onset
  }

  /** Keeps all since the oldest request still running, and many more before it to compare with. */
  #trim(): void {
    const runs = this.#runs
    const open = runs.length - runs.findIndex((run) => run.tookMs === Infinity)
    this.#runs = runs.slice(-Math.min(LENGTH.most, LENGTH.least + 16 * open))
    this.#trimAtLength = Math.max(2 * LENGTH.least, 1.5 * this.#runs.length)
  }
}
