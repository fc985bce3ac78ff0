// What a Worker and a SpillwayObject say to each other: one JSON order, one JSON answer. During a rollout the
// two may be of different releases, so the URL names the version, and an object refuses any it does not know.

import type { Receipt } from '../../algorithms/algorithm.js'
import type { Verdict } from '../../algorithms/decide.js'
import type { Account, Charge, Grant, Lease, Pool, Unserved } from '../store.js'

export const ORDERS_URL = 'https://spillway.invalid/v1'

/** The status of an order that arrived after its `expiresAtMs`, and was not carried out. */
export const TOO_LATE = 408

/** JSON writes `Infinity` as null. */
export interface SentPool extends Omit<Pool, 'max' | 'maxPerKey'> {
  readonly max: number | null
  readonly maxPerKey: number | null
}

export type Order =
  | { readonly op: 'decide'; readonly charge: Charge }
  | {
      readonly op: 'settle'
      readonly account: Account
      readonly receipt: Receipt
      readonly actualCost: number
    }
  | { readonly op: 'reset'; readonly account: Account }
  | { readonly op: 'acquire' | 'renew' | 'release'; readonly pool: SentPool; readonly lease: Lease }

export type SentOrder = Order & { readonly expiresAtMs?: number | undefined }

export interface Answers {
  decide: Verdict
  settle: Verdict
  reset: null
  acquire: Exclude<Grant, Unserved>
  renew: boolean
  release: null
}
