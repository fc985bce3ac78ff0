// What a store keeps for one key of a quota. A member that is left out is 0 or empty.

import type { Credit } from './credits.js'

/** The kind of the stored value. A format that this code could misread takes a new one. */
export const LEDGER_KIND = 'ledger2'

export interface PeriodRecord {
  fromMs: number
  toMs: number
  /** Null for no limit, since JSON has no Infinity. */
  limit: number | null
  /** Below 0 while a refund has arrived ahead of its charge. */
  used: number
  /** Every unit besides the limit that the period could draw on: top-ups, `carried`, `expired` and credits. */
  granted: number
  /** What had been used within a higher limit when the limit fell. Credits do not pay for that. */
  covered?: number
  /** Rolled over from the period before. */
  carried?: number
  /** What had been spent of the credits that ran out during the period. */
  expired?: number
  /** The part of `used` that `adjust` made. */
  adjusted?: number
  resetAtMs?: number
  /** Each with the journal whose posting reached it. */
  reached?: readonly (readonly [threshold: number, journal: string])[]
  /** Once it has ended: how much of `granted` was credits that outlast it, and which of them it spent. */
  lasting?: number
  drawn?: readonly Credit[]
}

export interface Amounts {
  readonly held: number
  readonly used: number
}

/** The ledger's copy of one journal's totals. What the journal holds and has used is the sum of the two. */
export interface Posting {
  readonly journal: string
  /** Greater at each write, so a compare-and-set that was sent before one fails after it. */
  readonly revision: number
  /** The start of its period. */
  readonly fromMs: number
  /** What calls were given when the store admitted them. */
  readonly admitted: Amounts
  /** All else: what they spent, settled and gave back, and the calls that were admitted without the store. */
  readonly changed: Amounts
  /** When what it holds stops counting, unless it is renewed. */
  readonly untilMs: number
  /** Of a journal that is older than its period's last reset: what it has been charged since. */
  readonly sinceReset?: readonly [resetAtMs: number, used: number]
}

export interface LedgerValue {
  /** The schedule that gave the current period its end. */
  schedule: number
  current: PeriodRecord
  /** Oldest first. A period in which nothing happened has no record. */
  past?: readonly PeriodRecord[]
  keepPeriods?: number | undefined
  /** As they were when the period began or they were granted. What it has spent of them is taken off at its end. */
  credits?: readonly Credit[]
  postings?: readonly Posting[] | undefined
  sweptAtMs?: number
  /** The last `untilMs` of any posting that has been forgotten. */
  forgottenToMs?: number
  /** The latest ids of grants and adjustments, and how many have been moved to keys of their own. */
  ids?: readonly (readonly [hash: string, forgetAtMs: number])[]
  movedIds?: number
  /** The value must last until then, whatever its periods need. */
  keepUntilMs?: number
  /** The migration's own note of what it has taken over. */
  migrated?: unknown
}
