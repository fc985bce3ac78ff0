// One limit that a provider states in its headers, as pure functions. Calls are counted against it as they go out,
// and each newer response corrects the count.
//
// Once it is spent, calls wait for its reset. Then one call goes first, as a probe, since a reset need not restore
// everything and the limit may have changed. A limit whose reset is seen to move away as it is spent is a token
// bucket, and calls go as it refills.

import type { Report } from './advice.js'
import { including, type Routes } from './routes.js'

/** How long callers wait for a probe's answer before the limit is taken to be full. */
const PROBE_MS = 1000

export interface StatedLimit {
  name: string
  unit: 'requests' | 'cost'
  limit?: number | undefined
  /** What was left at `countedAt`. Below 0 if more is in flight than was left. */
  left: number
  countedAt: number
  resetAt: number
  /** The longest reset seen. */
  windowMs: number
  /** The reports so far put the reset between these two times. `remaining` is from the first of them. */
  seen: { from: number; to: number; remaining: number }
  refillPerMs?: number | undefined
  probedAt?: number | undefined
  /** The routes that have reported it. */
  routes?: Routes
}

function leftAt({ left, countedAt, limit = Infinity, refillPerMs = 0 }: StatedLimit, now: number): number {
  return Math.min(limit, left + refillPerMs * Math.max(0, now - countedAt))
}

function shortfall(stated: StatedLimit, cost: number, now: number): number {
  return cost === 0 ? 0 : cost - leftAt(stated, now)
}

export function isAwaitingProbe({ probedAt }: StatedLimit, now: number): boolean {
  return probedAt !== undefined && now < probedAt + PROBE_MS
}

/** 0 if a call of this cost may go. */
export function waitFor(stated: StatedLimit, cost: number, now: number): number {
  const short = shortfall(stated, cost, now)
  if (short <= 0) return 0
  if (stated.probedAt !== undefined) return Math.max(0, stated.probedAt + PROBE_MS - now)
  return Math.max(0, Math.min(stated.resetAt - now, short / (stated.refillPerMs ?? 0)))
}

/** Counts a call that need not wait. Returns nothing if nothing is known of the limit any more. */
export function spend(stated: StatedLimit, cost: number, now: number): StatedLimit | undefined {
  const spent = { ...stated, left: leftAt(stated, now) - cost, countedAt: now }
  if (shortfall(stated, cost, now) <= 0) return spent
  if (stated.probedAt === undefined) return { ...spent, left: -cost, probedAt: now }
  if (stated.limit === undefined) return undefined
  return { ...spent, left: stated.limit + spent.left, resetAt: now + stated.windowMs, probedAt: undefined }
}

/** `reconcile` gives what is left, from our own count of that if there is one. */
export function correct(
  old: StatedLimit | undefined,
  report: Report,
  call: { sentAt: number; route: string | undefined; reconcile(ownCount: number | undefined): number },
  now: number,
): StatedLimit {
  const { name, unit, limit, remaining, resetMs, holdMs, roundingMs } = report
  const known = old?.limit === limit ? old : undefined
  const fresh = { from: call.sentAt + resetMs - roundingMs, to: now + resetMs, remaining }
  const isSameReset =
    known && fresh.from <= known.seen.to && fresh.to >= known.seen.from && now < known.seen.to
  const seen = isSameReset ? { ...known.seen, to: Math.min(known.seen.to, fresh.to) } : fresh
  const hasReceded =
    known && now < known.seen.from && fresh.from > known.seen.to && remaining < known.seen.remaining
  const refills = hasReceded || old?.refillPerMs !== undefined
  return {
    name,
    unit,
    limit,
    left: call.reconcile(known && leftAt(known, now)),
    countedAt: now,
    // An earlier report of the same reset may have been rounded up by less.
    resetAt: Math.min(now + holdMs, Math.max(seen.to, fresh.to - roundingMs)),
    windowMs: Math.max(holdMs, known?.windowMs ?? 0),
    seen,
    routes: including(old ? old.routes : [], call.route),
    refillPerMs: refills ? report.refillPerMs || old?.refillPerMs : undefined,
  }
}
