// Every request ends in exactly one outcome, and only 2xx answers that came in time have a latency.

/** The answer's status, or why there was none. `unsent` is the generator's failure, not the server's. */
export type Outcome = number | 'timedOut' | 'error' | 'unsent'

export interface Summary {
  /** The sum of the six counts below. */
  offered: number
  /** 2xx, in time. */
  ok: number
  /** 429 or 503, in time. */
  refused: number
  /** Any other status, in time. */
  other: number
  timedOut: number
  /** The connection failed, closed early or did not speak HTTP. */
  errors: number
  /** The generator was too late, or out of sockets. */
  unsent: number
  statuses: Record<number, number>
  offeredPerSecond: number
  goodputPerSecond: number
  /** Of the `ok` requests; absent when there were none. */
  meanMs?: number
  p50Ms?: number
  p99Ms?: number
}

/** The nearest-rank percentile for each share, such as 0.99. */
export function percentiles(values: readonly number[], ...shares: number[]): (number | undefined)[] {
  const sorted = Float64Array.from(values).sort()
  return shares.map((share) => sorted[Math.ceil(share * sorted.length) - 1])
}

export class Outcomes {
  #counts = { offered: 0, ok: 0, refused: 0, other: 0, timedOut: 0, errors: 0, unsent: 0 }
  #statuses: Record<number, number> = {}
  #latenciesMs: number[] = []

  add(outcome: Outcome, latencyMs = 0): void {
    const counts = this.#counts
    counts.offered++
    if (typeof outcome !== 'number') {
      counts[outcome === 'error' ? 'errors' : outcome]++
      return
    }
    this.#statuses[outcome] = (this.#statuses[outcome] ?? 0) + 1
    if (outcome >= 200 && outcome < 300) {
      counts.ok++
      this.#latenciesMs.push(latencyMs)
    } else if (outcome === 429 || outcome === 503) counts.refused++
    else counts.other++
  }

  summary(durationMs: number): Summary {
    const perSecond = (count: number): number => (durationMs > 0 ? (count * 1000) / durationMs : 0)
    const [p50Ms, p99Ms] = percentiles(this.#latenciesMs, 0.5, 0.99)
    const totalMs = this.#latenciesMs.reduce((sum, ms) => sum + ms, 0)
    return {
      ...this.#counts,
      statuses: { ...this.#statuses },
      offeredPerSecond: perSecond(this.#counts.offered),
      goodputPerSecond: perSecond(this.#counts.ok),
      meanMs: this.#counts.ok > 0 ? totalMs / this.#counts.ok : undefined,
      p50Ms,
      p99Ms,
    }
  }
}
