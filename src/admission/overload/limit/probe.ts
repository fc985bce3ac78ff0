// Measures a route's unloaded latency while it is overloaded, by running it below its knee for a moment.
// The sample is the first requests to start, not the first to end, which would be the quick ones, and the
// more uneven they are the longer it runs.

import type { Run } from './slowdown.js'

/** A sample needs `usual` requests, or `least` that started over `usualMs`. */
const SAMPLE = { least: 6, usual: 48, usualMs: 300, longestMs: 1000 }
/** The standard error of the mean, as a share of it, at which a sample is good enough. */
const PRECISION = 0.12
/** The queueing that a limit aims for: enough that the bottleneck never waits for work. */
const QUEUE_MS = 20

export interface Baseline {
  meanMs: number
  deviationMs: number
  /** The standard error of the mean. */
  errorMs: number
  /** How far above `meanMs` to steer. */
  slackMs: number
}

export class Probe {
  /** When the first request started under this probe's limit. */
  beganAt: number | undefined
  baseline: Baseline | undefined
  readonly #unread: Run[] = []
  #count = 0
  #totalMs = 0
  #totalSquares = 0

  start(run: Run): void {
    this.beganAt ??= run.startedAt
    if (!this.baseline) this.#unread.push(run)
  }

  /** Reads the requests that have ended, or are older than `stuckMs`, until there is a baseline. */
  read(now: number, stuckMs: number): void {
    while (!this.baseline) {
      const run = this.#unread[0]
      if (!run || (run.tookMs === Infinity && now - run.startedAt < stuckMs)) return
      this.#unread.shift()
      const tookMs = Math.min(run.tookMs, stuckMs)
      this.#count++
      this.#totalMs += tookMs
      this.#totalSquares += tookMs ** 2
      this.#conclude(run.startedAt - (this.beganAt as number))
    }
  }

  /** The mean of those read until now, however few. */
  get soFar(): Baseline | undefined {
    if (this.#count === 0) return undefined
    const meanMs = Math.max(0.01, this.#totalMs / this.#count)
    const deviationMs = Math.sqrt(Math.max(0, this.#totalSquares / this.#count - meanMs ** 2))
    return {
      meanMs,
      deviationMs,
      errorMs: deviationMs / Math.sqrt(this.#count),
      slackMs: slackMs(meanMs, deviationMs),
    }
  }

  #conclude(spanMs: number): void {
    if (this.#count < (spanMs < SAMPLE.usualMs ? SAMPLE.usual : SAMPLE.least)) return
    const sample = this.soFar as Baseline
    if (sample.errorMs <= PRECISION * sample.meanMs || spanMs >= SAMPLE.longestMs) this.baseline = sample
  }
}

/**
 * Where a cache answers some requests, only a share of them feel the queue: about mean² / mean of squares.
 * Uneven requests also need a longer queue to keep the bottleneck busy.
 */
function slackMs(meanMs: number, deviationMs: number): number {
  return (QUEUE_MS * meanMs ** 2) / (meanMs ** 2 + deviationMs ** 2) + deviationMs / 3
}
