// Decides from recent requests whether they may be queueing for something, with no baseline to go by.
//
// A dependency that merely became slower makes one slowdown (change-point.ts). A queue makes a slowdown after which
// the number running grows by half, and which came with a surge in starts or is followed by another.

import { DETECTOR } from '../constants.js'
import { findSlowdown, lateAfterMs, type Run, type Slowdown } from './change-point.js'

export interface Onset {
  /** When the first of the slower requests started. */
  at: number
  /** Whether it came with a surge. A climb in latency alone may have any cause. */
  isSurge: boolean
}

/** `runs` is in order of start, and `running` has the number that were running as each of them started. */
export function findOnset(
  runs: readonly Run[],
  running: readonly number[],
  isWhole: boolean,
  now: number,
  lagMs = 0,
): Onset | undefined {
  const longestMs = ageOfStragglers(runs, now)
  const startOf = (index: number): number => (runs[index] as Run).startedAt

  function* slowdowns(from: number, shortestMs: number): Generator<Slowdown & { lateMs: number }> {
    for (let ms = shortestMs; lateAfterMs(ms + lagMs) < longestMs; ms *= DETECTOR.horizon.step) {
      const found = findSlowdown(runs, from, ms, lateAfterMs(ms + lagMs), now)
      if (found) yield { ...found, lateMs: lateAfterMs(ms + lagMs) }
    }
  }

  let triedFrom = -1
  for (const { slowFrom, lateFrom, lateMs } of slowdowns(0, DETECTOR.horizon.leastMs)) {
    const before = Math.max(...running.slice(Math.max(0, slowFrom - 8), slowFrom + 1))
    if ((running.at(-1) as number) < DETECTOR.growth * before + DETECTOR.leastLate) continue
    const at = startOf(slowFrom)
    const isSudden = startOf(lateFrom) - at < lateMs
    if (isSudden && hasSurged(runs, isWhole, at, lateMs)) return { at, isSurge: true }
    const [second] = lateFrom === triedFrom ? [] : slowdowns(lateFrom, lateMs)
    triedFrom = lateFrom
    if (second) return { at, isSurge: hasSurged(runs, isWhole, at, now - at) }
  }
  return undefined
}

/** The age that enough running requests have reached to prove anything. */
function ageOfStragglers(runs: readonly Run[], now: number): number {
  let seen = 0
  const last = runs.find((run) => run.tookMs === Infinity && ++seen === DETECTOR.leastLate)
  return last ? now - last.startedAt : 0
}

/** Whether clearly more requests started in the `spanMs` after `at` than used to. `isWhole`: none came before `runs`. */
export function hasSurged(runs: readonly Run[], isWhole: boolean, at: number, spanMs: number): boolean {
  const until = (time: number): number => runs.findLastIndex((run) => run.startedAt < time)
  const pastMs = at - (runs[0] as Run).startedAt
  const isNew = pastMs < Math.min(spanMs, DETECTOR.leastPastMs)
  if (isNew && !isWhole) return false
  const perSpan = (ms: number): number =>
    ((until(at) - until(at - ms)) * spanMs) / (isNew ? ms : Math.min(ms, pastMs))
  // One span can be quiet by chance.
  const before = Math.max(perSpan(spanMs), perSpan(4 * spanMs))
  return until(at + spanMs) - until(at) > DETECTOR.growth * before + 5 * Math.sqrt(before + 4)
}
