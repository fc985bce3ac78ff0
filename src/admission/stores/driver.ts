// What `createStore` needs of a database. Only `update` is required; the other members make a store faster.
// Any method may reject or never answer.

import type { Policy, Receipt } from '../algorithms/algorithm.js'
import type { Verdict } from '../algorithms/decide.js'

export interface Write<Value> {
  /** Left out: the value stays as it is. `null`: it is deleted. */
  readonly value?: Value | null | undefined
  /** When the new value ends, in epoch milliseconds by the store's clock. Left out: never. */
  readonly expiresAtMs?: number | undefined
}

/** A pure function of a key's value and the store's time. */
export type Change<Value, Result> = (
  value: Value | undefined,
  nowMs: number,
) => Write<Value> & { readonly result: Result }

/** The same for several keys. `values` and `writes` are in the order of the keys. */
export type ChangeAll<Value, Result> = (
  values: readonly (Value | undefined)[],
  nowMs: number,
) => { readonly result: Result; readonly writes: readonly (Write<Value> | undefined)[] }

/** One call to a driver, and how long its caller waits. */
export interface StoreCall {
  /** The gate's name and the digest of the caller's key, as `partitionOf` gets them. */
  readonly name: string
  readonly key: string | undefined
  /** When the caller stops waiting, by `options.clock`. Nothing should be written after it. It can move later. */
  readonly deadline: number
  /** The time from now until `deadline`. */
  readonly remainingMs: number
  /** The caller has been answered by `onFailure`, so nothing more may be sent. */
  readonly abandoned: boolean
  /** The store is thought to be unavailable, so a connection is not worth waiting for. */
  readonly probing: boolean
  /** Gives the call its `timeoutMs` again, for a delay that is known not to be the database's. */
  restart(): void
}

/** Where a call goes. */
export type Place = Pick<StoreCall, 'name' | 'key'>

/** One key's budget under one policy. The key is a digest, or an older release's text of at most 128 characters. */
export interface BudgetKey {
  readonly policy: Policy
  readonly key: string
}

export interface Charge extends BudgetKey {
  /** From 0 up to the policy's burst. */
  readonly cost: number
  /** Say whether the cost fits, and charge nothing. */
  readonly checkOnly: boolean
}

/** Rates decided inside the database. */
export interface BudgetDriver {
  decide(charge: Charge, call: StoreCall): Promise<Verdict>
  /**
   * Makes all the charges, which are on different budgets, or none; if none, every verdict is as if it had only
   * looked. Resolves to undefined, with nothing charged, if these cannot be decided together.
   */
  decideAll?(charges: readonly Charge[], call: StoreCall): Promise<Verdict[] | undefined>
  settle(budget: BudgetKey, receipt: Receipt, actualCost: number, call: StoreCall): Promise<Verdict>
  reset(budget: BudgetKey, call: StoreCall): Promise<unknown>
  /** The verdicts, if the driver knows without asking that these charges are refused. */
  cached?(charges: readonly Charge[]): Verdict[] | undefined
}

/** A shared slot. It is plain data, so another process or a Durable Object can renew or release it. */
export interface Lease {
  readonly id: string
  /** Absent when only the gate's overall bound applies. */
  readonly key?: string | undefined
  /** How many slots it takes: a whole number from 0 up. A lease of 0 only looks, and is not kept. */
  readonly cost: number
}

/** The bounds of one `slots` gate. Either may be `Infinity`. */
export interface Pool {
  readonly name: string
  readonly max: number
  readonly maxPerKey: number
  readonly leaseMs: number
}

/** When both bounds are reached the answer is `key-full`. */
export type LeaseAnswer = 'granted' | 'full' | 'key-full'

/** Slots counted inside the database. Taking or releasing the same lease twice counts once. */
export interface LeaseDriver {
  /** Takes the lease for `leaseMs`. */
  acquire(pool: Pool, lease: Lease, call: StoreCall): Promise<LeaseAnswer>
  /** Extends the lease to `leaseMs` from now. Resolves to false if it has ended. */
  renew(pool: Pool, lease: Lease, call: StoreCall): Promise<boolean>
  release(pool: Pool, lease: Lease, call: StoreCall): Promise<unknown>
  /** The leases that have not ended. A gate's `peek` and `reset` need it. */
  list?(pool: Pool, call: StoreCall): Promise<Lease[]>
}

export interface StoreDriver {
  /**
   * Runs `change` on the key's value and the store's own time, and saves what it returns, as one step. Resolves
   * to its `result`. It may run `change` again after a conflict, but never after a write that may have gone
   * through. Keys are printable ASCII of at most 250 characters, and values are JSON.
   */
  update<Result>(key: string, change: Change<string, Result>, call: StoreCall): Promise<Result>
  /**
   * The same for up to 64 different keys, all or nothing. With it, concurrent calls share a transaction,
   * stacked limits are one step, and the work for a slot does not grow with the number held.
   */
  updateAll?<Result>(
    keys: readonly string[],
    change: ChangeAll<string, Result>,
    call: StoreCall,
  ): Promise<Result>
  /** `updateAll` can take only keys that have the same text between their braces, as a Redis Cluster can. */
  readonly sharded?: boolean | undefined
  /**
   * Whether any key that has not expired begins with `prefix`, or undefined if that is too costly to find out. With
   * it, a store that holds nothing in an older format is never searched for any.
   */
  hasKeys?(prefix: string, call: StoreCall): Promise<boolean | undefined>
  /** Used in place of `update` for rates. */
  readonly budgets?: BudgetDriver | undefined
  /** Used in place of `update` for slots. */
  readonly leases?: LeaseDriver | undefined
  /**
   * Which of a small set of partitions holds this gate's key or, without a key, its slots. Each has its own
   * outages, so that one dead node does not switch off the limits kept on the others.
   */
  partitionOf?(name: string, key: string | undefined): string
  /**
   * On Workers, keeps the present request going until the work has ended. With it, requests share calls to `update`,
   * and a slot that is released during an outage is sent again in the background.
   */
  waitUntil?(work: Promise<unknown>): void
  /** Begins the store's warnings and errors. */
  readonly name?: string | undefined
}

/**
 * A failure that is no outage, so other calls still go to the store. The message must not quote a key.
 *
 * - `key`: what is stored under one key is unusable. It is reported once for each gate.
 * - `call`: only this caller cannot reach the store.
 * - `backlog`: the store is well, but too many calls wait for it. The caller is refused, whatever `onFailure` says.
 */
export class StoreError extends Error {
  override readonly name = 'StoreError'

  constructor(
    message: string,
    readonly scope: 'key' | 'call' | 'backlog',
  ) {
    super(message)
  }
}
