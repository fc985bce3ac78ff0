// Runs steps on the ledgers of one quota, each as one operation of its store.

import type { Batch, MaybePromise } from '../core/gate.js'
import { andThen } from '../core/maybe-promise.js'
import { OldQuota } from '../stores/migration/quota.js'
import type { Step } from '../stores/operation.js'
import type { Store, StoreAnswer, Updated } from '../stores/store.js'
import { LEDGER_KIND, type LedgerValue } from './ledger/format.js'
import { Ledger } from './ledger/ledger.js'
import type { Terms } from './terms.js'

export interface RunOptions<Result> {
  readonly batch?: Batch | undefined
  /** Whether a result keeps the rest of its batch from being made. */
  readonly refuses?: (result: Result) => boolean
  /** Its terms are as old as its charge, so they are not put in force. */
  readonly isSettlement?: boolean
  /** Tries the store even during an outage. */
  readonly always?: boolean
  /** `'reject'` does that too, and throws if it fails. */
  readonly onFailure?: 'reject'
}

export class LedgerStore {
  readonly #old: OldQuota

  constructor(
    readonly store: Store,
    /** The gate's stored name. */
    readonly name: string,
  ) {
    this.#old = new OldQuota(name, store.clock)
  }

  /** The step may run more than once. Only its last run can have been saved. */
  run<Result>(
    key: string | undefined,
    terms: Terms,
    step: (ledger: Ledger, checkOnly: boolean) => Result,
    { batch, refuses, isSettlement, always, onFailure }: RunOptions<Result> = {},
  ): MaybePromise<StoreAnswer<Result>> {
    const { name } = this
    const onLedger: Step<LedgerValue, Result> = (stored, nowMs, checkOnly) => {
      const ledger = new Ledger(stored, terms, nowMs)
      if (!isSettlement) ledger.adoptTerms()
      const result = step(ledger, checkOnly)
      return { result, ...ledger.toWrite(), refused: refuses?.(result) }
    }
    const { change, older, lastsMs } = this.#old.around(onLedger, key, terms, onFailure === 'reject')
    return this.store.run<LedgerValue, Result>(
      {
        type: 'update',
        name,
        key,
        kind: LEDGER_KIND,
        change,
        older,
        lastsMs,
        defaultOnFailure: 'closed',
        ownFallback: true,
        always,
        onFailure,
      },
      batch,
    )
  }

  /** For a step whose result must be the store's own. */
  require<Result>(
    key: string | undefined,
    terms: Terms,
    step: (ledger: Ledger) => Result,
  ): MaybePromise<Result> {
    const running = this.run(key, terms, step, { onFailure: 'reject' })
    return andThen(running, (answer) => (answer as Updated<Result>).result)
  }
}
