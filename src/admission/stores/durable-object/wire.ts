// What a Worker and a SpillwayObject say to each other: one JSON command, one JSON answer. During a rollout the
// two may be of different releases, so the URL names the version, and an object refuses any it does not know.
// Field names never change. An older object answers an `op` that was added since with an empty body.

import type { Receipt } from '../../algorithms/algorithm.js'
import type { Verdict } from '../../algorithms/decide.js'
import type { BudgetKey, Charge, Lease, LeaseAnswer, Pool } from '../driver.js'

export const COMMAND_URL = 'https://spillway.invalid/v1'

/** The status of a command that arrived after its `expiresAtMs`, and was not carried out. */
export const TOO_LATE = 408

/** JSON writes `Infinity` as null. */
export interface SentPool extends Omit<Pool, 'max' | 'maxPerKey'> {
  readonly max: number | null
  readonly maxPerKey: number | null
}

export interface Snapshot {
  readonly value?: string | undefined
  /** The object's time. */
  readonly nowMs: number
}

export interface ConditionalWrite {
  readonly expected?: string | undefined
  /** The key may as well hold nothing. An object of 0.2 ignores this and `fromMs`. */
  readonly isVacant?: boolean
  /** The write is not made before this time. */
  readonly fromMs?: number
  /** Without a value it deletes. Only a Worker of 0.2 leaves it out, to give up its claim. */
  readonly next?: { readonly value?: string | undefined; readonly expiresAtMs?: number | undefined }
  /** When the update began, by the object's clock. A write gives way to a live claim that is older. */
  readonly sinceMs: number
  /** If it loses, how long to claim the key for. */
  readonly claimMs: number
}

export type Command =
  | { readonly op: 'decide'; readonly charge: Omit<Charge, 'checkOnly'> & { readonly look: boolean } }
  | {
      readonly op: 'settle'
      readonly account: BudgetKey
      readonly receipt: Receipt
      readonly actualCost: number
    }
  | { readonly op: 'reset'; readonly account: BudgetKey }
  | { readonly op: 'acquire' | 'renew' | 'release'; readonly pool: SentPool; readonly lease: Lease }
  | { readonly op: 'list' | 'hasOldRows' }
  | { readonly op: 'read'; readonly key: string }
  | { readonly op: 'write'; readonly key: string; readonly write: ConditionalWrite }

export type SentCommand = Command & { readonly expiresAtMs?: number | undefined }

export interface Answers {
  decide: Verdict
  settle: Verdict
  reset: null
  acquire: LeaseAnswer
  renew: boolean
  release: null
  list: Lease[]
  hasOldRows: boolean
  read: Snapshot
  write: Snapshot | 'written'
}
