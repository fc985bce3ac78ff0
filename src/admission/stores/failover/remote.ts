// What a shared store has to provide: the store's operations, free to reject or never to answer.

import type { Receipt } from '../../algorithms/algorithm.js'
import type { Verdict } from '../../algorithms/decide.js'
import type { Account, Charge, Grant, Lease, Pool, Unserved } from '../store.js'

/** One operation's deadline, as the remote sees it. */
export interface Call {
  /** When the caller stops waiting, by the store's `clock.now()`. The operation should not run after it. */
  readonly deadline: number
  /** The caller has been answered without the remote, so the operation must not be sent. */
  readonly abandoned: boolean
  /** The remote is thought to be away, so a connection is not worth waiting for. */
  readonly probing: boolean
  /** Says that the operation leaves only now, which starts its deadline again. */
  leaving(now: number): void
}

export interface Remote {
  decide(charge: Charge, call: Call): Promise<Verdict>
  decideAll?(charges: readonly Charge[], call: Call): Promise<Verdict[]>
  settle(account: Account, receipt: Receipt, actualCost: number, call: Call): Promise<Verdict>
  reset(account: Account, call: Call): Promise<unknown>
  acquire(pool: Pool, lease: Lease, call: Call): Promise<Exclude<Grant, Unserved>>
  renew(pool: Pool, lease: Lease, call: Call): Promise<boolean>
  release(pool: Pool, lease: Lease, call: Call): Promise<unknown>

  /** The verdicts, if the remote knows without asking that these charges are refused. */
  recall?(charges: readonly Charge[]): Verdict[] | undefined
  /**
   * Which of a small set of parts holds this budget or, without a key, this pool. Each part goes away and
   * comes back by itself, so that one dead node does not switch off the limits kept on the others.
   */
  partOf?(name: string, key: string | undefined): string
  /** Watches a deadline more cheaply than a timer of its own would, and returns the function that cancels it. */
  alarm?(at: number, callback: () => void): (() => void) | undefined
}

/** The remote is well, but what it holds under one key is unusable. The message must not quote the key. */
export class KeyFault extends Error {
  override readonly name = 'KeyFault'
}
