// Decides from a route's recent requests whether they are queueing for something, with no baseline to go by.
//
// Where nothing queues, a request's latency owes nothing to those before it, however slow, uneven or numerous
// they are. So look for a slowdown: a horizon h and a point in the order of starts such that
//
//   share slower than 1.2 h + 20 ms after the point  >>  share slower than h before it
//
// A request still running counts once it is that old, so the evidence does not wait for the queue to drain. A
// dependency that merely became slower also makes one slowdown. It is a queue if the crowd has grown since, and
// the slowdown either came with a surge in starts or was followed by another.

export interface Run {
  readonly startedAt: number
  /** How many of the route's requests were running when it started. */
  readonly crowd: number
  /** `Infinity` until it ends. */
  tookMs: number
}

const SHORTEST_HORIZON_MS = 10
const HORIZON_STEP = 1.25
/** The log of the likelihood ratio that a slowdown must reach: odds of about 20,000 to 1. */
const SIGNIFICANT = 10
/** And how much likelier being late must have become, so that a long log does not prove a trifle. */
const LEAST_ODDS_RATIO = 5
/** Fewer stragglers than this are no queue. */
export const LEAST_LATE = 4

const lateAfterMs = (horizonMs: number): number => 1.2 * horizonMs + 20

/** The crowd at which requests began to queue, or undefined. `runs` is in order of start. */
export function queueingCrowd(runs: readonly Run[], running: number, now: number): number | undefined {
  const longestMs = ageOfStragglers(runs, now)
  for (let horizonMs = SHORTEST_HORIZON_MS; lateAfterMs(horizonMs) < longestMs; horizonMs *= HORIZON_STEP) {
    const point = slowdown(runs, 0, horizonMs, now)
    if (point === undefined) continue
    const { crowd } = runs[point] as Run
    if (running < 1.5 * crowd + LEAST_LATE) continue
    if (surged(runs, point, lateAfterMs(horizonMs)) || climbs(point, horizonMs, 2)) return crowd
  }
  return undefined

  /** Whether another slowdown follows this one closely, or `more` follow at any distance. */
  function climbs(point: number, horizonMs: number, more: number): boolean {
    for (let nextMs = lateAfterMs(horizonMs); lateAfterMs(nextMs) < longestMs; nextMs *= HORIZON_STEP) {
      const next = slowdown(runs, point, nextMs, now)
      if (next === undefined) continue
      const gapMs = (runs[next] as Run).startedAt - (runs[point] as Run).startedAt
      return more === 1 || gapMs < 2 * lateAfterMs(nextMs) || climbs(next, nextMs, more - 1)
    }
    return false
  }
}

/** The age that LEAST_LATE running requests have reached. */
function ageOfStragglers(runs: readonly Run[], now: number): number {
  let seen = 0
  const last = runs.find((run) => run.tookMs === Infinity && ++seen === LEAST_LATE)
  return last ? now - last.startedAt : 0
}

/** The index from which requests have been late, and still are, looking no further back than `from`. */
function slowdown(runs: readonly Run[], from: number, horizonMs: number, now: number): number | undefined {
  const lateMs = lateAfterMs(horizonMs)
  let end = from
  let late = 0
  let lastLate = from
  for (; end < runs.length && now - (runs[end] as Run).startedAt > lateMs; end++) {
    if ((runs[end] as Run).tookMs <= lateMs) continue
    late++
    lastLate = end
  }
  // The likeliest point is where the count of late requests is furthest behind an even spread.
  const best = { point: from, behind: 0, slowBefore: 0, lateAfter: 0 }
  for (let index = from, slowBefore = 0, lateBefore = 0; index < end; index++) {
    const behind = (late * (index - from)) / (end - from) - lateBefore
    if (behind > best.behind) {
      best.point = index
      best.behind = behind
      best.slowBefore = slowBefore
      best.lateAfter = late - lateBefore
    }
    const { tookMs } = runs[index] as Run
    if (tookMs > horizonMs) slowBefore++
    if (tookMs > lateMs) lateBefore++
  }
  const { point, slowBefore, lateAfter } = best
  const [before, after] = [point - from, end - point]
  const continues = end - lastLate <= 1 + (4 * after) / lateAfter
  if (
    lateAfter < LEAST_LATE ||
    !continues ||
    odds(lateAfter, after) < LEAST_ODDS_RATIO * odds(slowBefore, before)
  )
    return undefined
  const apart = logLikelihood(slowBefore, before) + logLikelihood(lateAfter, after)
  return apart - logLikelihood(slowBefore + lateAfter, before + after) > SIGNIFICANT ? point : undefined
}

function odds(hits: number, tries: number): number {
  return (hits + 0.5) / (tries - hits + 0.5)
}

/** Of `hits` in `tries`, at the chance that fits them best. */
function logLikelihood(hits: number, tries: number): number {
  const part = (count: number): number => (count > 0 ? count * Math.log(count / tries) : 0)
  return part(hits) + part(tries - hits)
}

/** Whether clearly more requests started in the `spanMs` after the point than in the `spanMs` before it. */
function surged(runs: readonly Run[], point: number, spanMs: number): boolean {
  const at = (runs[point] as Run).startedAt
  let before = 0
  let after = 0
  while (at - (runs[point - before - 1]?.startedAt ?? -Infinity) < spanMs) before++
  while ((runs[point + after]?.startedAt ?? Infinity) - at < spanMs) after++
  const forgotten = before === point && (runs[0] as Run).crowd > 0
  return !forgotten && after > 1.5 * before + 3 * Math.sqrt(before + 4)
}
