// Finds the moment at which requests became slower, whatever the shape of their latencies.
//
// Call a request slow if it takes longer than a horizon h, and late if longer than 1.2 h + 20 ms. Where nothing
// changes, latency owes nothing to the order of starts, however long or uneven it is. So a slowdown is proved by
//
//   share of late requests after some point  >>  share of slow requests before it
//
// A request that is still running counts as soon as it is late, so the proof does not wait for a queue to drain.

import { DETECTOR } from '../constants.js'

export interface Run {
  readonly startedAt: number
  /** `Infinity` until it ends. */
  tookMs: number
}

/** A request that is still running counts with its age. */
export const latencyOf = (run: Run, now: number): number => Math.min(run.tookMs, now - run.startedAt)

/** Indexes into the runs: from `slowFrom` they were slow, and from `lateFrom` they have been late. */
export interface Slowdown {
  slowFrom: number
  lateFrom: number
}

export function lateAfterMs(horizonMs: number): number {
  return DETECTOR.late.times * horizonMs + DETECTOR.late.plusMs
}

/** A slowdown that still lasts, among `runs` (in order of start) from index `from` on. */
export function findSlowdown(
  runs: readonly Run[],
  from: number,
  horizonMs: number,
  lateMs: number,
  now: number,
): Slowdown | undefined {
  const end = runs.findLastIndex((run) => now - run.startedAt > lateMs) + 1
  let late = split(runs, from, end, lateMs)
  if (late.after.hits < DETECTOR.leastLate) return undefined
  // A change near the end of a long log is at first placed too early.
  for (;;) {
    const closer = split(runs, late.index, end, lateMs)
    if (evidence(closer.before, closer.after) < DETECTOR.evidence.alarm / 3) break
    late = closer
  }
  const { after } = late
  const lasts = end - late.lastHit <= 1 + (4 * after.tries) / after.hits
  if (after.hits < DETECTOR.leastLate || !lasts) return undefined
  const { before, index } = split(runs, from, end, horizonMs, late.index)
  const proved =
    evidence(before, after) > DETECTOR.evidence.alarm && odds(after) > DETECTOR.oddsRatio * odds(before)
  if (!proved) return undefined
  // Where many were always slow, chance alone puts the split somewhere, and that may be long before the change.
  const between = runs.slice(index, late.index)
  const slow = { hits: between.filter((run) => run.tookMs > horizonMs).length, tries: between.length }
  const isChance = slow.tries > DETECTOR.history && evidence(before, slow) < DETECTOR.evidence.alarm
  return { slowFrom: isChance ? late.index : index, lateFrom: late.index }
}

/** Splits where, at `latest`, the count of runs longer than `ms` is furthest behind an even spread of them. */
function split(runs: readonly Run[], from: number, end: number, ms: number, latest = end) {
  let total = 0
  let lastHit = from
  for (let at = from; at < end; at++) {
    if ((runs[at] as Run).tookMs <= ms) continue
    total++
    lastHit = at
  }
  let index = from
  let hitsBefore = 0
  for (let at = from, hits = 0, furthest = 0; at < end && at <= latest; at++) {
    const behind = (total * (at - from)) / (end - from) - hits
    if (behind > furthest) {
      furthest = behind
      index = at
      hitsBefore = hits
    }
    if ((runs[at] as Run).tookMs > ms) hits++
  }
  const before = { hits: hitsBefore, tries: index - from }
  return { index, lastHit, before, after: { hits: total - hitsBefore, tries: end - index } }
}

export interface Share {
  hits: number
  tries: number
}

function odds({ hits, tries }: Share): number {
  return (hits + 0.5) / (tries - hits + 0.5)
}

/** The log of how much likelier the hits are with a chance for each share than with one chance for both. */
export function evidence(a: Share, b: Share): number {
  return (
    logLikelihood(a) + logLikelihood(b) - logLikelihood({ hits: a.hits + b.hits, tries: a.tries + b.tries })
  )
}

/** Of the hits, at the chance that fits them best. */
function logLikelihood({ hits, tries }: Share): number {
  const part = (count: number): number => (count > 0 ? count * Math.log(count / tries) : 0)
  return part(hits) + part(tries - hits)
}
