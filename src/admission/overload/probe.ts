// Measures a route's unloaded latency while it is overloaded, by running it below its knee for a moment.
// The sample is the first requests to start, not the first to end, which would be the quick ones.

import type { Run } from './queueing.js'

/** A sample is whole with `most` requests, or with `least` once PATIENCE_MS have passed. */
const SAMPLE = { least: 6, most: 48 }
const PATIENCE_MS = 300
/** The queueing that a limit aims for: enough that the bottleneck never waits for work. */
const QUEUE_MS = 20

export interface Baseline {
  meanMs: number
  /** How far above `meanMs` to steer. */
  slackMs: number
}

export class Probe {
  readonly #sample: Run[] = []
  #whole = false

  baseline: Baseline | undefined
  readonly #given: boolean

  constructor(public fullThroughput: number | undefined) {
    this.#given = fullThroughput !== undefined
  }

  drained(window: { throughput(now: number): number }, now: number): void {
    if (!this.#given) this.fullThroughput = window.throughput(now)
  }

  /** When the first request started under this limit. */
  get beganAt(): number | undefined {
    return this.#sample[0]?.startedAt
  }

  start(run: Run): void {
    if (this.#whole) return
    const count = this.#sample.push(run)
    const patient = run.startedAt - (this.beganAt as number) < PATIENCE_MS
    this.#whole = count >= (patient ? SAMPLE.most : SAMPLE.least)
  }

  /** The result, once every request of the sample has ended or is older than `stuckMs`. */
  read(now: number, stuckMs: number): Baseline | undefined {
    const awaited = (run: Run): boolean => run.tookMs === Infinity && now - run.startedAt < stuckMs
    if (this.baseline) return this.baseline
    if (!this.#whole || this.#sample.some(awaited)) return undefined
    this.baseline = baselineOf(this.#sample.map((run) => Math.min(run.tookMs, stuckMs)))
    return this.baseline
  }
}

/**
 * slack = QUEUE_MS x mean² / mean of squares  +  deviation / 3
 *
 * The first factor is about the share of requests that reach the bottleneck at all, where a cache answers the
 * others. The second term covers the error of a mean taken from few uneven requests.
 */
export function baselineOf(latenciesMs: readonly number[]): Baseline {
  const mean = (values: readonly number[]): number => values.reduce((sum, x) => sum + x, 0) / values.length
  const meanMs = mean(latenciesMs)
  const variance = mean(latenciesMs.map((ms) => (ms - meanMs) ** 2))
  const evenness = variance > 0 ? meanMs ** 2 / (meanMs ** 2 + variance) : 1
  return { meanMs, slackMs: QUEUE_MS * evenness + Math.sqrt(variance) / 3 }
}
