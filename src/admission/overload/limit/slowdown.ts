// Finds the moment at which a route's requests became slower, whatever the shape of their latencies.
//
// Call a request slow if it takes longer than a horizon h, and late if longer than 1.2 h + 20 ms. Where nothing
// changes, latency owes nothing to the order of starts, however long or uneven it is. So a slowdown is proved by
//
//   share of late requests after some point  >>  share of slow requests before it
//
// A request that is still running counts as soon as it is late, so the proof does not wait for a queue to drain.

export interface Run {
  readonly startedAt: number
  /** How many of the route's requests were running when it started. */
  readonly crowd: number
  /** `Infinity` until it ends. */
  tookMs: number
}

/** Indexes into the runs: from `slowFrom` they were slow, and from `lateFrom` they have been late. */
export interface Slowdown {
  slowFrom: number
  lateFrom: number
}

/** Fewer late requests than this prove nothing. */
export const LEAST_LATE = 4
/** The log of the likelihood ratio that a slowdown must reach: about 20,000 to 1. */
const SIGNIFICANT = 10
/** The odds must also have grown this much, so that a long log does not prove a trifle. */
const LEAST_ODDS_RATIO = 5

export function lateAfterMs(horizonMs: number): number {
  return 1.2 * horizonMs + 20
}

/** A slowdown that still lasts, among `runs` (in order of start) from index `from` on. */
export function findSlowdown(
  runs: readonly Run[],
  from: number,
  horizonMs: number,
  now: number,
): Slowdown | undefined {
  const lateMs = lateAfterMs(horizonMs)
  const end = runs.findLastIndex((run) => now - run.startedAt > lateMs) + 1
  const late = changePoint(runs, from, end, lateMs)
  const after = { hits: late.hitsAfter, tries: end - late.index }
  if (after.hits < LEAST_LATE || end - late.lastHit > 1 + (4 * after.tries) / after.hits) return undefined
  const slow = changePoint(runs, from, end, horizonMs, late.index)
  const before = { hits: slow.hitsBefore, tries: slow.index - from }
  const together = { hits: before.hits + after.hits, tries: before.tries + after.tries }
  const evidence = logLikelihood(before) + logLikelihood(after) - logLikelihood(together)
  const proved = evidence > SIGNIFICANT && odds(after) > LEAST_ODDS_RATIO * odds(before)
  return proved ? { slowFrom: slow.index, lateFrom: late.index } : undefined
}

/** Where, at `latest`, the count of runs longer than `ms` is furthest behind an even spread of them. */
function changePoint(runs: readonly Run[], from: number, end: number, ms: number, latest = end) {
  let total = 0
  let lastHit = from
  for (let index = from; index < end; index++) {
    if ((runs[index] as Run).tookMs <= ms) continue
    total++
    lastHit = index
  }
  const point = { index: from, hitsBefore: 0 }
  for (let index = from, hits = 0, furthest = 0; index < end && index <= latest; index++) {
    const behind = (total * (index - from)) / (end - from) - hits
    if (behind > furthest) {
      furthest = behind
      point.index = index
      point.hitsBefore = hits
    }
    if ((runs[index] as Run).tookMs > ms) hits++
  }
  return { ...point, hitsAfter: total - point.hitsBefore, lastHit }
}

interface Share {
  hits: number
  tries: number
}

function odds({ hits, tries }: Share): number {
  return (hits + 0.5) / (tries - hits + 0.5)
}

/** Of the hits, at the chance that fits them best. */
function logLikelihood({ hits, tries }: Share): number {
  const part = (count: number): number => (count > 0 ? count * Math.log(count / tries) : 0)
  return part(hits) + part(tries - hits)
}
