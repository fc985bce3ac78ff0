// The requests of one route that ended in one stretch of time.

const LEAST_MS = 50
const LEAST_RUNS = 16
/** A window does not wait longer than this for its count of requests. */
const PATIENCE_MS = 500

export class Window {
  runs = 0
  /** Whether the limit held anyone back. */
  limited = false
  #totalMs = 0

  constructor(readonly since: number) {}

  get meanMs(): number {
    return this.#totalMs / this.runs
  }

  add(tookMs: number): void {
    this.runs++
    this.#totalMs += tookMs
  }

  /** Requests ended per millisecond. */
  throughput(now: number): number {
    return this.runs / Math.max(1, now - this.since)
  }

  /** Whether it spans a latency, and its mean is good to about a quarter. `spread` is deviation over mean. */
  isWhole(spread: number, now: number): boolean {
    const elapsedMs = now - this.since
    const enough = this.runs >= LEAST_RUNS * Math.max(1, spread ** 2) || elapsedMs >= PATIENCE_MS
    return enough && elapsedMs >= Math.max(LEAST_MS, this.meanMs)
  }
}
