// All that a gate can ask of a store. Each operation is one atomic change of stored values, and is plain data, so
// that a store which has a native version of it can run that instead. Keys are the callers' own text.

import type { Policy, Receipt } from '../algorithms/algorithm.js'
import type { Verdict } from '../algorithms/decide.js'
import type { Lease, LeaseAnswer, Pool, Write } from './driver.js'

export type OnFailure = 'local' | 'open' | 'closed'

export interface Updated<Result> {
  readonly ok: true
  readonly result: Result
  /** The store is unavailable, and the change was made in this process's memory instead. */
  readonly local: boolean
  /** @internal An operation of its batch was refused, so this one changed nothing. */
  readonly checkOnly?: true
  /** @internal Its result is a no. */
  readonly refused?: true
  /** @internal It was reused, and is this old. */
  readonly ageMs?: number
}

export type NotUpdated =
  /** The store is unavailable, and `onFailure` says to admit the caller (`open`) or to refuse (`closed`). */
  | { readonly ok: false; readonly failure: 'open' | 'closed' /** @internal */; readonly local?: true }
  /** The key is new, and memory already holds `maxKeys` values of this name and kind. */
  | { readonly ok: false; readonly failure: 'full'; readonly retryAfterMs: number }

export type StoreAnswer<Result = unknown> = Updated<Result> | NotUpdated

interface Terms {
  /** The gate's stored name. Failures count against it. */
  readonly name: string
  readonly key: string | undefined
  /** What answers during an outage, unless the store was given an `onFailure`. `local` by default. */
  readonly defaultOnFailure?: OnFailure | undefined
  /** Throws if the store did not make the change. It implies `always`. */
  readonly onFailure?: 'reject' | undefined
  /** Tries the store even during an outage, because it ends something that the store holds. */
  readonly always?: boolean | undefined
}

/**
 * A pure function of a key's value, which it must not alter. With `checkOnly` its write is dropped. `refused` keeps
 * the other operations of its batch from being made.
 */
export type Step<Value, Result> = (
  value: Value | undefined,
  nowMs: number,
  checkOnly: boolean,
) => Write<Value> & { readonly result: Result; readonly refused?: boolean | undefined }

/** What 0.1 and 0.2 stored under an operation's name and key. Reading it changes nothing. */
export interface OldData {
  value<Value>(kind: string): Promise<Value | undefined>
  /** What a charge of 0 is told. */
  decide(policy: Policy): Promise<Verdict>
}

/** Lets a shared store repeat its last answer about a value, to an update with the same `tag`. */
export interface Reuse<Result> {
  readonly tag: string
  forMs(answer: StoreAnswer<Result>): number
}

/** Changes one JSON value. */
export interface Update<Value = unknown, Result = unknown> extends Terms {
  readonly type: 'update'
  readonly kind: string
  readonly change: Step<Value, Result>
  readonly checkOnly?: boolean | undefined
  /** The gate counts for itself under `local`, so it is answered `open` and `local`, and `change` is not run. */
  readonly ownFallback?: boolean | undefined
  /** Hears of a change that the store made after its caller had been answered without it. */
  late?(result: Result): void
  readonly reuse?: Reuse<Result> | undefined
  /** The longest that the value lasts, if it is known to end. */
  readonly lastsMs?: number | undefined
  /** Asked while old data may exist. Resolves to what to run in place of `change`, if this key has any. */
  readonly older?: ((old: OldData) => Promise<Step<Value, Result> | undefined>) | undefined
}

interface OnBudget extends Terms {
  readonly key: string
  readonly policy: Policy
}

export interface Charge extends OnBudget {
  readonly type: 'charge'
  /** From 0 up to the policy's burst. */
  readonly cost: number
  readonly checkOnly: boolean
}

export interface Settlement extends OnBudget {
  readonly type: 'settle'
  readonly receipt: Receipt
  readonly actualCost: number
  /** The charge was made in this process's memory, during an outage. It is settled there, and no other ever is. */
  readonly local: boolean
}

export type BudgetOperation = Charge | Settlement | (OnBudget & { readonly type: 'reset' })

/** A lease's own key is already as the store keeps it. `held` and `clear` are about all the leases of that key. */
export interface LeaseOperation extends Terms {
  readonly type: 'acquire' | 'renew' | 'release' | 'held' | 'clear'
  readonly pool: Pool
  readonly lease: Lease
  /** Slots that are held apart from the pool, which `held` adds to its answer. */
  readonly besides?: Held | undefined
  /** A release that is lost is answered only after it has been sent again, so that `waitUntil` can wait for that. */
  readonly outlastsOutage?: boolean | undefined
  /** It repeats a release whose failure has been counted. */
  readonly isRepeat?: true
}

/** The slots that all hold, and that one key holds. */
export interface Held {
  readonly all: number
  readonly own: number
}

export interface Results {
  charge: Verdict
  settle: Verdict
  reset: unknown
  acquire: LeaseAnswer
  /** False if the lease has ended. */
  renew: boolean
  release: unknown
  held: Held
  clear: unknown
}

export type Operation = Update | BudgetOperation | LeaseOperation

/** Only an update has to say whether its result is a no. */
export function answerOf({ type }: Operation, result: unknown, refused?: boolean): Updated<unknown> {
  const isNo =
    type === 'charge' ? !(result as Verdict).ok : type === 'acquire' ? result !== 'granted' : refused
  return isNo ? { ok: true, result, local: false, refused: true } : { ok: true, result, local: false }
}
