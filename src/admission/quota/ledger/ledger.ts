// One key's account with a quota: its periods and its credits. A Ledger lives for one run of a store's operation.
// It is a pure function of the stored value, the terms and the store's time, and never alters that value.
//
// Periods never overlap, and what was used never leaves its period. The limit pays first, and then the grant that
// ends soonest. Which grant paid is worked out only when one expires or the period ends, so a charge is one sum,
// and a refund goes back the way that it came.

import { plus } from '../../algorithms/algorithm.js'
import type { Write } from '../../stores/driver.js'
import { DAY, type Span } from '../calendar.js'
import type { Terms } from '../terms.js'
import type { Usage } from '../types.js'
import { merge, NEVER, NO_CREDITS, split, totalOf } from './credits.js'
import type { LedgerValue, PeriodRecord } from './format.js'
import { allowanceOf, balanceOf, between, drawOf, unusedOf } from './period.js'

/** How far ahead of the store's clock an anchor of "now" may be. */
const SKEW_MS = 300_000

const add = (a: number, b: number): number => Math.min(plus(a, b), Number.MAX_SAFE_INTEGER)
const storedLimit = (limit: number): number | null => (limit === Infinity ? null : limit)

export class Ledger {
  /** A copy, as is its `current`. Its lists are shared with the stored value, so they are replaced to be changed. */
  readonly value: LedgerValue
  /** The store's time, or the current period's start if its clock was set back. */
  readonly nowMs: number
  isChanged = false
  readonly #isNew: boolean

  constructor(
    stored: LedgerValue | undefined,
    readonly terms: Terms,
    nowMs: number,
  ) {
    this.#isNew = !stored
    this.nowMs = Math.max(nowMs, stored?.current.fromMs ?? nowMs)
    const { keepPeriods } = terms
    // A member that is added later takes more memory, so `postings` is there from the start.
    this.value = stored
      ? { ...stored, current: { ...stored.current } }
      : {
          schedule: this.#schedule,
          keepPeriods,
          postings: undefined,
          current: this.#blank(...this.#spanNow()),
        }
    this.#expireCredits()
    if (this.nowMs >= this.current.toMs) this.#nextPeriod()
  }

  get current(): PeriodRecord {
    return this.value.current
  }

  /** Puts the terms in force for the rest of the current period. */
  adoptTerms(): void {
    const { value, current, terms } = this
    const { keepPeriods = value.keepPeriods } = terms
    const schedule = this.#schedule
    const limit = storedLimit(terms.limit)
    if (limit === current.limit && schedule === value.schedule && keepPeriods === value.keepPeriods) return
    this.isChanged ||= !this.#isNew
    // The period keeps its start and its usage, so a new schedule refills nothing at once.
    if (schedule !== value.schedule) current.toMs = this.#spanNow(current.toMs)[1]
    const covered = Math.min(current.used, allowanceOf(current))
    if (covered > terms.limit) current.covered = covered
    if (keepPeriods !== undefined) value.keepPeriods = keepPeriods
    value.schedule = schedule
    current.limit = limit
  }

  /** The record that holds the instant, or a blank one that fits between its neighbours. */
  periodAt(atMs: number): PeriodRecord {
    if (atMs >= this.current.fromMs) return this.current
    const { past = [] } = this.value
    const earlier = past.filter(({ fromMs }) => fromMs <= atMs).at(-1)
    if (earlier && atMs < earlier.toMs) return earlier
    const later = past.find(({ fromMs }) => fromMs > atMs) ?? this.current
    const [fromMs, toMs] = this.terms.calendar.periodAround(atMs, this.terms.anchorMs)
    const blank = this.#blank(Math.max(fromMs, earlier?.toMs ?? fromMs), Math.min(toMs, later.fromMs))
    return earlier ? { ...blank, limit: earlier.limit } : blank
  }

  periodsAgo(count: number): PeriodRecord {
    let period = this.current
    for (let step = 0; step < count; step++) period = this.periodAt(period.fromMs - 1)
    return period
  }

  /** What live holds keep from a period. One from an ended period keeps the credits that it may yet spend. */
  reservedIn(period: PeriodRecord, liveAtMs = this.nowMs): number {
    let reserved = 0
    for (const { fromMs, admitted, changed, untilMs } of this.value.postings ?? []) {
      const held = plus(admitted.held, changed.held)
      if (held <= 0 || untilMs <= liveAtMs) continue
      if (fromMs === period.fromMs) reserved = plus(reserved, held)
      else if (period === this.current) {
        const ended = this.periodAt(fromMs)
        reserved = plus(reserved, drawOf(ended, held) - drawOf(ended))
      }
    }
    return reserved
  }

  usageOf(period: PeriodRecord): Usage {
    const { limit, used, granted, adjusted, fromMs, toMs } = period
    const reserved = this.reservedIn(period)
    const remaining = Math.max(0, plus(balanceOf(period), -reserved))
    const usage = {
      used: Math.max(0, used),
      reserved,
      limit: limit ?? Infinity,
      granted,
      remaining,
      fromMs,
      toMs,
    }
    return adjusted === undefined ? usage : { ...usage, adjusted }
  }

  /** Adds to `used` in the period of `atMs`. Returns that period's record, which may then be altered. */
  charge(atMs: number, units: number): PeriodRecord {
    this.isChanged = true
    const period = atMs >= this.current.fromMs ? this.current : this.#reopen(atMs)
    period.used = add(period.used, units)
    if (period !== this.current) this.#correctAfter(period)
    return period
  }

  /** Of `units` that have come back, takes away those that belong to credits that have run out. */
  expireRefund(units: number): void {
    const { current } = this
    const { expired = 0 } = current
    if (expired === 0 || units <= 0) return
    const unspent = between(plus(expired, -this.#beyondLimit()), Math.min(units, expired))
    current.expired = plus(expired, -unspent)
    current.granted = plus(current.granted, -unspent)
  }

  /** Without an expiry, the units end with the period, wherever a new schedule moves that. */
  grant(units: number, expiresAtMs?: number): void {
    this.isChanged = true
    this.current.granted = add(this.current.granted, units)
    if (expiresAtMs !== undefined) this.value.credits = merge(this.#credits, [[expiresAtMs, units]])
  }

  reset(): void {
    const { current } = this
    this.isChanged ||= !this.#isNew
    current.used = 0
    current.covered &&= 0
    current.adjusted &&= 0
    current.resetAtMs = Math.max(Math.floor(this.nowMs), current.resetAtMs ?? 0) + 1
  }

  keepUntil(atMs: number): void {
    this.value.keepUntilMs = Math.max(this.value.keepUntilMs ?? 0, atMs)
  }

  /** Undefined if nothing has changed, as for a key that has only been looked at. */
  toWrite(): Write<LedgerValue> | undefined {
    if (!this.isChanged) return undefined
    const { value, terms } = this
    const { past, keepPeriods = 0, postings = [], keepUntilMs = 0 } = value
    if (past) value.past = this.#stillNeeded(past)
    let expiresAtMs = Math.max(
      this.current.toMs + Math.max(keepPeriods * terms.calendar.longestMs, this.#graceMs),
      terms.rollover > 0 ? NEVER : (this.#credits.at(-1)?.[0] ?? 0),
      keepUntilMs,
    )
    for (const { untilMs } of postings) expiresAtMs = Math.max(expiresAtMs, untilMs)
    return { value, expiresAtMs: expiresAtMs < NEVER ? expiresAtMs : undefined }
  }

  get #credits() {
    return this.value.credits ?? NO_CREDITS
  }

  get #schedule(): number {
    return this.terms.calendar.scheduleOf(this.terms.anchorMs)
  }

  /** How long after its end a period is kept for settlements that are late. */
  get #graceMs(): number {
    const { isShared, calendar } = this.terms
    return isShared ? Math.min(calendar.longestMs, DAY) : 0
  }

  #blank(fromMs: number, toMs: number): PeriodRecord {
    return { fromMs, toMs, limit: storedLimit(this.terms.limit), used: 0, granted: 0 }
  }

  /** An anchor that is a moment ahead was set to "now" by another clock, so the period does not end there. */
  #spanNow(endSoFar?: number): Span {
    const { calendar, anchorMs } = this.terms
    const [fromMs, toMs] = calendar.periodAround(this.nowMs, anchorMs)
    const isNow = toMs === anchorMs && toMs !== endSoFar && toMs - this.nowMs <= SKEW_MS
    return isNow ? [Math.floor(this.nowMs), calendar.periodAround(toMs, anchorMs)[1]] : [fromMs, toMs]
  }

  /** What is used or held in the current period, and not paid for by its limit. A lapsed hold may yet be settled. */
  #beyondLimit(): number {
    const { current } = this
    return plus(current.used + this.reservedIn(current, -Infinity), -allowanceOf(current))
  }

  #expireCredits(): void {
    const { current } = this
    const atMs = Math.min(this.nowMs, current.toMs)
    if ((this.#credits[0]?.[0] ?? NEVER) > atMs) return
    const ended = totalOf(this.#credits.filter(([expiresAtMs]) => expiresAtMs <= atMs))
    const spent = between(plus(this.#beyondLimit(), -(current.expired ?? 0)), ended)
    this.value.credits = this.#credits.filter(([expiresAtMs]) => expiresAtMs > atMs)
    current.expired = plus(current.expired ?? 0, spent)
    current.granted = plus(current.granted, spent - ended)
  }

  #nextPeriod(): void {
    const { value, current: ended } = this
    const lasting = totalOf(this.#credits)
    if (lasting > 0) ended.lasting = lasting
    const [fromMs, toMs] = this.#spanNow()
    value.schedule = this.#schedule
    value.past = [...(value.past ?? []), ended]
    value.current = { ...this.#blank(Math.max(fromMs, ended.toMs), toMs), granted: lasting }
    this.#correctAfter(ended)
  }

  /** A copy of a past period's record, in its place in the list. */
  #reopen(atMs: number): PeriodRecord {
    const { past = [] } = this.value
    const found = this.periodAt(atMs)
    const period = { ...found }
    if (!past.includes(found)) {
      period.granted = period.lasting = totalOf(this.#credits)
      // It may have had a record that is gone, whose thresholds were reported.
      if (period.toMs + this.#graceMs <= this.nowMs)
        period.reached = this.terms.thresholds.map((threshold) => [threshold, ''])
    }
    this.value.past = [...past.filter((other) => other !== found), period].sort((a, b) => a.fromMs - b.fromMs)
    return period
  }

  /** Makes the credits and the rollover agree with what an ended period has used. */
  #correctAfter(ended: PeriodRecord): void {
    const { value, current, terms } = this
    if (ended.lasting) {
      const before = totalOf(this.#credits)
      // What it drew comes first, so that it is the last of those that a refund gives back.
      const [drawn, rest] = split([...(ended.drawn ?? []), ...this.#credits], drawOf(ended))
      ended.drawn = merge([], drawn)
      value.credits = merge([], rest)
      current.granted = plus(current.granted, totalOf(rest) - before)
      this.#expireCredits()
    }
    if (terms.rollover > 0 && ended === value.past?.at(-1)) {
      const idlePeriods = Math.round((current.fromMs - ended.toMs) / (current.toMs - current.fromMs))
      const carried = between(unusedOf(ended) + idlePeriods * (ended.limit ?? 0), terms.rollover)
      current.granted = plus(current.granted, carried - (current.carried ?? 0))
      current.carried = carried
    }
  }

  /** History, and the periods that a late settlement may still correct. */
  #stillNeeded(past: readonly PeriodRecord[]): readonly PeriodRecord[] {
    const { keepPeriods = 0, postings = [] } = this.value
    if (past.length <= keepPeriods) return past
    return past.filter(
      ({ fromMs, toMs, lasting }, index) =>
        index >= past.length - Math.max(keepPeriods, lasting || this.terms.rollover ? 1 : 0) ||
        toMs + this.#graceMs > this.nowMs ||
        postings.some((posting) => posting.fromMs === fromMs),
    )
  }
}
