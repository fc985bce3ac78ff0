// The permits of one call, and how they end: exactly once, and each in the same way, whichever layer took it.

import { nothing } from '../admission/core/abort.js'
import { track } from '../admission/core/background.js'
import { systemClock, within } from '../admission/core/clock.js'
import type { Ending, Entry, Gate, Permit, Refusal, Ticket } from '../admission/core/gate.js'
import { isPromise } from '../admission/core/maybe-promise.js'
import { outcomeFor, type Report } from './outcome.js'

/** The longest that an answer waits for a store to write down how its call ended. The write goes on. */
const LONGEST_WRITE_MS = 1000

/** One gate's part in a call. */
export interface Acquisition {
  readonly gate: Gate
  /** Without a ticket the gate is passed uncounted. */
  readonly ticket: Ticket | undefined
  /** Undefined until the gate has answered, and if it was never reached. */
  entry: Entry | undefined
  /** The permit has been ended, or the work has taken it over. */
  isDone?: boolean
  /** What the `failed` option said for this gate. */
  failed?: boolean | undefined
  /** A success shows nothing about the key's earlier failures. */
  provesNothing?: boolean
  /** The store's write of the ending. It never rejects, and may outlast the answer. */
  writing?: Promise<unknown> | undefined
}

/**
 * Tells the permits, all in one tick so that a store can write them together. It never throws: one permit's fault
 * must not strand the others.
 */
export function end(acquisitions: readonly Acquisition[], report: Report): void {
  for (const each of acquisitions) {
    const { entry, failed } = each
    if (!entry?.ok || each.isDone) continue
    each.isDone = true
    const ending = { kind: report.kind, outcome: outcomeFor(each, report), failed, refund: report.refund }
    const refunding = ending.refund ? tell(refund, entry, ending) : undefined
    const releasing = tell(release, entry, ending)
    if (refunding || releasing) each.writing = track(Promise.all([refunding, releasing]))
  }
}

/** Gives back the prices of permits that have been told that their call was served. */
export function waive(acquisitions: readonly Acquisition[]): Promise<unknown> {
  return track(Promise.all(acquisitions.map(({ entry }) => entry?.ok && tell(dropPrice, entry, undefined))))
}

const dropPrice = (permit: Permit): unknown => (permit.waive ? permit.waive() : refund(permit))
const refund = (permit: Permit): unknown => permit.settle?.(0)
const release = (permit: Permit, ending: Ending): unknown => permit.release(ending.outcome, ending)

function tell<T>(
  how: (permit: Permit, what: T) => unknown,
  permit: Permit,
  what: T,
): PromiseLike<unknown> | undefined {
  try {
    const write = how(permit, what)
    return isPromise(write) ? write.then(undefined, console.error) : undefined
  } catch (error) {
    return void console.error(error)
  }
}

/** For work that never started. */
export function undo(acquisitions: readonly Acquisition[], kind: 'refused' | 'left' | 'late') {
  end(acquisitions, { kind, answer: 'none', refund: true })
  return briefly(writesOf(acquisitions))
}

/** Undefined if no store has been written to. */
export function writesOf(acquisitions: readonly Acquisition[]): Promise<unknown> | undefined {
  return acquisitions.some(isWriting) ? Promise.all(acquisitions.map(({ writing }) => writing)) : undefined
}

const isWriting = ({ writing }: Acquisition): boolean => writing !== undefined

/**
 * What an answer waits for. A caller who has been answered must not meet their own slot at the next call, and a
 * serverless process may freeze as soon as it has answered.
 */
export function briefly(writes: Promise<unknown> | undefined): Promise<void> | undefined {
  return writes && within(systemClock, LONGEST_WRITE_MS, writes).then(nothing)
}

/** The longest wait comes first, since a Retry-After must work for all of them. */
export function refusalsOf(acquisitions: readonly Acquisition[]): [Refusal, ...Refusal[]] | undefined {
  if (!acquisitions.some(isRefused)) return undefined
  const refusals = acquisitions.filter(isRefused).map(({ entry }) => entry) as [Refusal, ...Refusal[]]
  return refusals.sort((a, b) => waitOf(b) - waitOf(a))
}

function waitOf({ never, retryAfterMs = 0 }: Refusal): number {
  return never ? Number.MAX_VALUE : retryAfterMs
}

export function isRefused({ entry }: Acquisition): boolean {
  return entry?.ok === false
}
