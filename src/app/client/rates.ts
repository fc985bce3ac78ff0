/** Turns a gate's growing counters into rates. A late reading covers a longer span, so a slow feed bends no chart. */

import type { GateStats, RefusalCode, ServerStats } from '../protocol.js'

export const WINDOW_MS = 60_000

export type Series = 'admitted' | RefusalCode
export type Counts = Partial<Record<Series, number>>
export type Span = { fromMs: number; toMs: number; perSecond: Counts }

export const countsOf = ({ admitted, refused }: GateStats): Counts => ({ admitted, ...refused })
export const seriesOf = (counts: Counts) => Object.keys(counts) as Series[]
export const total = (counts: Counts): number => Object.values(counts).reduce((sum, count) => sum + count, 0)
export const refusedIn = (counts: Counts): number => total({ ...counts, admitted: 0 })

/** The readings of the last minute, oldest first, with `next` added. A restarted server begins again. */
export function withReading(readings: ServerStats[], next: ServerStats): ServerStats[] {
  if (next.uptimeMs < (readings.at(-1)?.uptimeMs ?? 0)) return [next]
  const oldestMs = next.uptimeMs - WINDOW_MS - 2000
  return [...readings.filter(({ uptimeMs }) => uptimeMs >= oldestMs && uptimeMs < next.uptimeMs), next]
}

export function spansOf(readings: ServerStats[], name: string): Span[] {
  const points = readings.flatMap(({ uptimeMs, gates }) =>
    gates.filter((gate) => gate.name === name).map((gate) => ({ uptimeMs, counts: countsOf(gate) })),
  )
  return points.flatMap((after, index) => {
    const before = points[index - 1]
    if (!before) return []
    const seconds = (after.uptimeMs - before.uptimeMs) / 1000
    const perSecond: Counts = {}
    for (const series of seriesOf(after.counts)) {
      perSecond[series] = Math.max(0, (after.counts[series] ?? 0) - (before.counts[series] ?? 0)) / seconds
    }
    return [{ fromMs: before.uptimeMs, toMs: after.uptimeMs, perSecond }]
  })
}
