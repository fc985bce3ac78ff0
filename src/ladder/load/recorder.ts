// Files each outcome under the time its request was due, never the time it ended, so that a slow answer
// counts against the load that caused it.

import { type Outcome, Outcomes, percentiles, type Summary } from './outcomes.js'

export interface Breakdown extends Summary {
  /** By the name of the request class. Classes that share a name are counted together. */
  classes: Record<string, Summary>
}

export interface LoadResult extends Breakdown {
  /** The length of the part of the run that was counted. */
  measuredMs: number
  /** Empty without `bucketMs`. */
  series: (Breakdown & { startMs: number })[]
  /** The probes of the whole run; `offered - ok` of them failed. */
  health?: Summary
  /** What lay behind `errors` and `unsent`, by code, such as `ECONNRESET`. */
  errorCodes: Record<string, number>
  generator: {
    /** It missed its schedule, so the figures describe the generator as much as the server. */
    behind: boolean
    lagP99Ms: number
    /** It was on schedule when timeouts began. Reconnecting after each can then put it behind. */
    serverFailedFirst: boolean
  }
  aborted: boolean
}

/** Timers alone make a request up to about 2 ms late. */
const TOLERATED_LAG_MS = 25

class ClassOutcomes {
  readonly #all = new Outcomes()
  readonly #classes: Map<string, Outcomes>

  constructor(names: readonly string[]) {
    this.#classes = new Map(names.map((name) => [name, new Outcomes()]))
  }

  add(name: string, outcome: Outcome, latencyMs: number): void {
    this.#all.add(outcome, latencyMs)
    this.#classes.get(name)?.add(outcome, latencyMs)
  }

  summary(durationMs: number): Breakdown {
    const classes = [...this.#classes].map(([name, outcomes]) => [name, outcomes.summary(durationMs)])
    return { ...this.#all.summary(durationMs), classes: Object.fromEntries(classes) }
  }
}

/** Times are milliseconds since the load began. */
export function recorder(names: readonly string[], durationMs: number, skipMs: number, bucketMs = 0) {
  const measured = new ClassOutcomes(names)
  const bucketCount = bucketMs && Math.ceil(durationMs / bucketMs)
  const buckets = Array.from({ length: bucketCount }, () => new ClassOutcomes(names))
  const errorCodes: Record<string, number> = {}
  const lagsMs: number[] = []
  let onSchedule = true
  let serverFailedFirst: boolean | undefined

  return {
    sent(dueMs: number, lagMs: number): void {
      onSchedule = lagMs <= TOLERATED_LAG_MS
      if (dueMs >= skipMs) lagsMs.push(lagMs)
    },
    ended(name: string, dueMs: number, outcome: Outcome, latencyMs: number, code?: string): void {
      if (outcome === 'timedOut') serverFailedFirst ??= onSchedule
      if (bucketMs) buckets[Math.floor(dueMs / bucketMs)]?.add(name, outcome, latencyMs)
      if (dueMs < skipMs) return
      measured.add(name, outcome, latencyMs)
      if (code) errorCodes[code] = (errorCodes[code] ?? 0) + 1
    },
    result(ranMs: number): Omit<LoadResult, 'health' | 'aborted'> {
      const measuredMs = Math.max(0, ranMs - skipMs)
      const total = measured.summary(measuredMs)
      const [lagP99Ms = 0] = percentiles(lagsMs, 0.99)
      const series = buckets.slice(0, Math.ceil(ranMs / bucketMs)).map((bucket, index) => {
        const startMs = index * bucketMs
        return { startMs, ...bucket.summary(Math.min(bucketMs, ranMs - startMs)) }
      })
      const behind = total.unsent > 0 || lagP99Ms > TOLERATED_LAG_MS
      const generator = { behind, lagP99Ms, serverFailedFirst: serverFailedFirst ?? false }
      return { ...total, measuredMs, series, errorCodes, generator }
    },
  }
}
