// What users give a quota, and what they get from it.

import type { Budget, Configurable, Entry, Gate, MaybePromise, Standing, Ticket } from '../core/gate.js'
import type { MeteredPermit } from '../metered/metered-permit.js'
import type { BindingOptions } from '../stores/binding.js'
import type { Period } from './calendar.js'

/** One key's figures for one period. */
export interface Usage {
  /** What has been charged. It is above the allowance after an overrun. */
  used: number
  /** What requests that are still running hold. */
  reserved: number
  /** The plan's own units, without those granted. For a past period, as it stood at the period's last call. */
  limit: number
  /** Top-ups, rollover, and the credits that the period began with or was granted. */
  granted: number
  /** The part of `used` that `adjust` made, if it was called for this period. */
  adjusted?: number
  /** What is neither used nor reserved. */
  remaining: number
  /** The period's first instant, and the next period's, in epoch milliseconds. */
  fromMs: number
  toMs: number
}

export interface ThresholdEvent {
  key: string
  threshold: number
  usage: Usage
}

/** What the store never confirmed, for one key and period. */
export interface LostSettlement {
  key: string
  /** What may be missing from `used`. Below 0, it is a refund that the customer is owed. */
  amount: number
  /** When the first of its charges was made, which says what period it belongs to. */
  chargedAtMs: number
  /** A reply was lost, so the store may have saved some of it. */
  maybeSaved?: true
}

/** The options of a quota with one limit for every key. */
export interface QuotaOptions extends BindingOptions {
  /** Units per period. 0 refuses everything and `Infinity` admits everything. */
  limit: number
  /** Without an anchor, weeks begin on Monday. */
  period: Period
  /** An IANA name such as `Europe/Berlin`. `UTC` by default. */
  timeZone?: string | undefined
  /** Periods start at this moment's anniversaries, and not with the calendar's. A number is epoch milliseconds. */
  anchor?: Date | number | undefined
  /** How many past periods `usage` can read. None by default. */
  keepPeriods?: number | undefined
  /** The most unused units that are carried into the next period. None by default. */
  rollover?: number | undefined
  /** How long the holds of a process that has died last. 30 seconds by default. */
  leaseMs?: number | undefined
  /** Shares of the allowance, such as `[0.8, 1]`. */
  thresholds?: readonly number[] | undefined
  /** Told once for each key, threshold and period, by the replica whose charge reached it. */
  onThreshold?: ((event: ThresholdEvent) => unknown) | undefined
  /** Told of each settlement that the store never confirmed. Without it, each logs an error. */
  onLostSettlement?: ((lost: LostSettlement) => unknown) | undefined
  /** How long a settlement is retried. By default until the process stops, or on Workers the request. */
  retryForMs?: number | undefined
}

/** The options of a quota that may look up each key's limit and billing day. */
export interface PlanOptions<Limit = MaybePromise<number>, Anchor = MaybePromise<Date | number>>
  extends Omit<QuotaOptions, 'limit' | 'anchor'> {
  /** Units per period, or a function that looks them up on every call. */
  limit: number | ((key: string) => Limit)
  /** Periods start at this moment's anniversaries, and not with the calendar's. A number is epoch milliseconds. */
  anchor?: Date | number | ((key: string) => Anchor) | undefined
  /** How long `limit` and `anchor` may each take to answer. 2000 by default. */
  lookupTimeoutMs?: number | undefined
}

export interface QuotaPermit<Done = MaybePromise<void>> extends MeteredPermit<Done> {
  /** The units that the call was given: its cost, or as much of its `reserve` as was left. */
  readonly reserved: number
  /** Adds to what has been used so far. It is saved with each renewal, and is the charge unless you settle. */
  spend(units: number): void
}

type Numbers =
  'limit' | 'keepPeriods' | 'rollover' | 'thresholds' | 'leaseMs' | 'retryForMs' | 'lookupTimeoutMs'

export interface QuotaGate extends Gate<QuotaPermit>, Configurable<Pick<PlanOptions, Numbers>> {
  /** What is left of a key's allowance. In an outage it is an estimate, and says so. */
  peek(key?: string): MaybePromise<Budget>
  /** Sets this period's `used` to 0. Rejects if a shared store could not be reached. */
  reset(key?: string): MaybePromise<void>
  standing(key: string): MaybePromise<Standing & Usage>
  /** The store's own figures for this period or a past one. Rejects if they cannot be read. */
  usage(key?: string, options?: { periodsAgo?: number | undefined }): Promise<Usage>
  /**
   * Adds units that last until `expiresAt`, by default the period's end, once for each `id`. Resolves to false if
   * the id was used before. Rejects if the store did not confirm it; calling again is safe.
   */
  grant(
    key: string,
    amount: number,
    options: { id: string; expiresAt?: Date | number | undefined },
  ): Promise<boolean>
  /** Adds to `used`, or with an amount below 0 takes from it, once for each `id`. It resolves as `grant` does. */
  adjust(
    key: string,
    amount: number,
    options: { id: string; periodsAgo?: number | undefined },
  ): Promise<boolean>
}

/** A quota that is in memory and never waits. */
export interface SyncQuotaGate extends QuotaGate {
  enter(ticket?: Ticket): Entry<QuotaPermit<void>>
  peek(key?: string): Budget
  reset(key?: string): void
}
