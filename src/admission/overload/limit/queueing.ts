// Decides from a route's recent requests whether they are queueing for something, with no baseline to go by.
//
// A dependency that merely became slower makes one slowdown (slowdown.ts), and is no reason to refuse anyone.
// A queue makes a slowdown after which the crowd of running requests grows by half, and which
//
//   came with a surge in starts, or
//   is followed by another at once, or by two more in time.

import { findSlowdown, LEAST_LATE, lateAfterMs, type Run, type Slowdown } from './slowdown.js'

const SHORTEST_HORIZON_MS = 10
const HORIZON_STEP = 1.25

/** How things stood when requests began to queue. */
export interface Onset {
  crowd: number
  /** The mean latency until then. */
  usualMs: number
}

/** `runs` is in order of start. */
export function findQueue(runs: readonly Run[], running: number, now: number): Onset | undefined {
  const longestMs = ageOfStragglers(runs, now)
  const startOf = (index: number): number => (runs[index] as Run).startedAt

  function* slowdowns(from: number, shortestMs: number): Generator<Slowdown & { lateMs: number }> {
    for (let horizonMs = shortestMs; lateAfterMs(horizonMs) < longestMs; horizonMs *= HORIZON_STEP) {
      const found = findSlowdown(runs, from, horizonMs, now)
      if (found) yield { ...found, lateMs: lateAfterMs(horizonMs) }
    }
  }

  for (const { slowFrom, lateFrom, lateMs } of slowdowns(0, SHORTEST_HORIZON_MS)) {
    const crowd = Math.max(...runs.slice(Math.max(0, slowFrom - 8), slowFrom + 1).map((run) => run.crowd))
    if (running < 1.5 * crowd + LEAST_LATE) continue
    const onset = { crowd, usualMs: meanLatencyMs(runs.slice(0, slowFrom)) }
    const sudden = startOf(lateFrom) - startOf(slowFrom) < lateMs
    if (sudden && surged(runs, startOf(slowFrom), lateMs)) return onset
    const [second] = slowdowns(lateFrom, lateMs)
    if (!second) continue
    if (startOf(second.slowFrom) - startOf(lateFrom) < second.lateMs) return onset
    const [third] = slowdowns(second.lateFrom, second.lateMs)
    if (third) return onset
  }
  return undefined
}

function meanLatencyMs(runs: readonly Run[]): number {
  const ended = runs.filter((run) => run.tookMs < Infinity)
  return ended.reduce((sum, run) => sum + run.tookMs, 0) / ended.length
}

/** The age that LEAST_LATE running requests have reached. */
function ageOfStragglers(runs: readonly Run[], now: number): number {
  let seen = 0
  const last = runs.find((run) => run.tookMs === Infinity && ++seen === LEAST_LATE)
  return last ? now - last.startedAt : 0
}

/** Whether clearly more requests started in the `spanMs` after `at` than in the `spanMs` before it. */
function surged(runs: readonly Run[], at: number, spanMs: number): boolean {
  const oldest = runs[0] as Run
  const forgotten = oldest.crowd > 0 && oldest.startedAt > at - spanMs
  const until = (time: number): number => runs.findLastIndex((run) => run.startedAt < time)
  // One span can be quiet by chance.
  const before = Math.max(until(at) - until(at - spanMs), (until(at) - until(at - 4 * spanMs)) / 4)
  const after = until(at + spanMs) - until(at)
  return !forgotten && after > 1.5 * before + 3 * Math.sqrt(before + 4)
}
