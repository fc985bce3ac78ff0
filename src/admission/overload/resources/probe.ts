// An experiment: run fewer requests at once, and see whether they get quicker. It proves a queue or clears a false
// alarm, and it measures each route's latency with no queue. The sample is the first requests to start, not the
// first to end, which would be the quick ones.

import { DETECTOR, LIMIT, PROBE } from '../constants.js'
import { evidence, latencyOf, type Run, type Share } from '../latency/change-point.js'
import { Sample } from '../latency/sample.js'
import type { Member } from './resource.js'

export type Runs = (readonly [Run, Member])[]

/** The last requests to start with no limit. Those still running would be the slow ones. */
export function lastStarted(members: Iterable<Member>, most: number): Runs {
  const count = Math.min(most, 2 * PROBE.samples.usual)
  const runs = [...members].flatMap((member) =>
    member.route.log.runs
      .filter((run) => run.startedAt <= member.joinedAt)
      .slice(-count)
      .map((run) => [run, member] as const),
  )
  return runs.sort(([a], [b]) => a.startedAt - b.startedAt).slice(-count)
}

export function sampleOf(runs: Runs, now: number): Sample {
  const sample = new Sample()
  for (const [run, { baselineMs }] of runs) sample.add(latencyOf(run, now), baselineMs)
  return sample
}

/**
 * Whether far fewer of a probe's requests were slow than `before`, or surely no fewer. Undefined if it is too close.
 * It counts requests and does not average them, so that it holds for latencies of any shape.
 */
export function isRelieved(runs: Runs, before: Runs, now: number): boolean | undefined {
  const { waitMs, meanMs } = sampleOf(before, now)
  const slowMs = waitMs - (1 - PROBE.relief) * meanMs
  const isSlow = ([run, { baselineMs }]: Runs[number]): boolean => latencyOf(run, now) - baselineMs > slowMs
  const shareOf = (some: Runs): Share => ({ hits: some.filter(isSlow).length, tries: some.length })
  const open = runs.findIndex((each) => each[0].tookMs === Infinity && !isSlow(each))
  const [probed, earlier] = [shareOf(open < 0 ? runs : runs.slice(0, open)), shareOf(before)]
  if (probed.hits / probed.tries >= (PROBE.relief * earlier.hits) / earlier.tries)
    return probed.hits >= PROBE.samples.least ? false : undefined
  return evidence(probed, earlier) > DETECTOR.evidence.relief || undefined
}

/** The runs up to the first that is neither over nor stuck. That one is kept if it is slow, or the sample would lack those. */
export function finished(runs: Runs, stuckMs: number, now: number): Runs {
  const open = runs.findIndex(([run]) => run.tookMs === Infinity && now - run.startedAt < stuckMs)
  if (open < 0) return runs
  const [over, withOpen] = [runs.slice(0, open), runs.slice(0, open + 1)]
  return sampleOf(withOpen, now).meanMs < sampleOf(over, now).meanMs ? over : withOpen
}

/** Whether a probe that has run for `elapsedMs` has measured enough. */
export function isComplete(sample: Sample, elapsedMs: number): boolean {
  const { least, usual, usualMs } = PROBE.samples
  if (sample.count < (elapsedMs < usualMs ? usual : least)) return false
  return (
    sample.errorMs < Math.min(sample.targetMs / 4, PROBE.precision * sample.meanMs) ||
    isOverlong(sample, elapsedMs)
  )
}

export function isOverlong(sample: Sample, elapsedMs: number): boolean {
  return elapsedMs > PROBE.samples.longestMs + sample.meanMs
}

/** Moves every baseline as the probe's mean has moved, and then each toward its own route's share of the probe. */
export function rebase(members: Iterable<Member>, runs: Runs, now: number): void {
  const all = sampleOf(runs, now)
  for (const member of members) {
    const own = runs.filter(([, each]) => each === member).map(([run]) => latencyOf(run, now))
    const movedMs = (member.baselineMs * all.meanMs) / all.baselineMs
    const totalMs = own.reduce((sum, ms) => sum + ms, PROBE.samples.least * movedMs)
    member.baselineMs = Math.max(0.1, totalMs / (PROBE.samples.least + own.length))
    member.waits = new Sample()
    member.refused = 0
    member.trials = LIMIT.window.samples
  }
}
