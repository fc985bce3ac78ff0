// The recent requests of one route, or of all, in order of start. It is bounded, and searched for a queue only when
// the number running has grown or some time has passed, so that a healthy request pays next to nothing.

import { DETECTOR } from '../constants.js'
import { evidence, lateAfterMs, latencyOf, type Run } from './change-point.js'
import { findOnset, hasSurged, type Onset } from './onset.js'

const { logLength, searchEveryMs } = DETECTOR

const hasEnded = (run: Run): boolean => run.tookMs < Infinity

export class RunLog {
  running = 0
  /** How many ended without doing their work. */
  dropped = 0
  #runs: Run[] = []
  /** How many were running as each of the runs started. */
  #running: number[] = []
  /** Whether no request came before those in the log. */
  #isWhole = true
  #trimAtLength = 2 * logLength.least
  #searchAfter = -Infinity
  #searchedAt = -Infinity
  #leastRunning = 0

  get runs(): readonly Run[] {
    return this.#runs
  }

  start(run: Run): void {
    this.#running.push(this.running++)
    if (this.#runs.push(run) < this.#trimAtLength) return
    // Keeps all since the oldest request still running, and many more before it to compare with.
    const open = this.#runs.length - this.#runs.findIndex((each) => !hasEnded(each))
    const kept = Math.min(logLength.most, logLength.least + 16 * open)
    this.#runs = this.#runs.slice(-kept)
    this.#running = this.#running.slice(-kept)
    this.#isWhole = false
    this.#trimAtLength = Math.max(2 * logLength.least, 1.5 * this.#runs.length)
  }

  end(run: Run, isSample: boolean): void {
    this.#leastRunning = Math.min(this.#leastRunning, --this.running)
    if (isSample) return
    this.dropped++
    const index = this.#runs.lastIndexOf(run)
    if (index >= 0) for (const list of [this.#runs, this.#running]) list.splice(index, 1)
  }

  /** Leaves all until now out of later searches, so that what has been dealt with raises no second alarm. */
  skipPast(): void {
    this.#searchAfter = this.#runs.at(-1)?.startedAt ?? -Infinity
  }

  search(lagMs: (now: number) => number, now: number): Onset | undefined {
    if (this.running <= DETECTOR.leastLate) return undefined
    const isGrowing = this.running > 1.1 * this.#leastRunning
    if (now - this.#searchedAt < (isGrowing ? searchEveryMs.least : searchEveryMs.most)) return undefined
    this.#searchedAt = now
    this.#leastRunning = this.running
    const from = this.#runs.findIndex((run) => run.startedAt > this.#searchAfter)
    return from < 0
      ? undefined
      : findOnset(
          this.#runs.slice(from),
          this.#running.slice(from),
          this.#isWhole && from === 0,
          now,
          lagMs(now),
        )
  }

  hasSurgedSince(at: number, now: number): boolean {
    return hasSurged(this.#runs, this.#isWhole, at, now - at)
  }

  /** The mean latency before `at`, if there were requests then. Those of an earlier slowdown are left out if enough came since. */
  usualMs(at: number): number | undefined {
    const ended = this.#before(at).filter(hasEnded)
    const fresh = ended.filter((run) => run.startedAt > this.#searchAfter)
    const before = fresh.length >= DETECTOR.leastLate ? fresh : ended
    return before.length > 0 ? before.reduce((sum, run) => sum + run.tookMs, 0) / before.length : undefined
  }

  /**
   * The evidence that the requests since `at` have waited `waitMs` more than nine in ten did before `usualUntil`.
   * It is 0 unless a quarter have. With fewer than `leastPast` to compare with, the rest are taken to have been quick.
   */
  evidenceOfWait(usualUntil: number, at: number, waitMs: number, now: number, leastPast = 0): number {
    const before = this.#before(usualUntil)
      .map((run) => latencyOf(run, now))
      .sort((a, b) => a - b)
    const usualMs = before[Math.floor(0.9 * before.length)] ?? 0
    const lateMs = Math.max(lateAfterMs(usualMs), usualMs + waitMs)
    const since = this.#runs.slice(this.#indexAt(at), this.#indexAt(now - lateMs)).slice(-DETECTOR.recent)
    const late = { hits: since.filter((run) => run.tookMs > lateMs).length, tries: since.length }
    const slow = {
      hits: before.filter((ms) => ms > usualMs).length,
      tries: Math.max(leastPast, before.length),
    }
    return late.hits >= Math.max(2, late.tries / 4) ? evidence(slow, late) : 0
  }

  #indexAt(at: number): number {
    return this.#runs.findLastIndex((run) => run.startedAt < at) + 1
  }

  #before(at: number): Run[] {
    // If the log no longer reaches back so far, its oldest requests stand in.
    const end = this.#indexAt(at) || (this.#isWhole ? 0 : Math.min(DETECTOR.history, this.#runs.length >> 1))
    return this.#runs.slice(Math.max(0, end - DETECTOR.history), end)
  }
}
