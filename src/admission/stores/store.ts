// A store owns the state and the clock of budgets, leases and values, and changes each in one atomic step.
// A store that can fail answers by its `onFailure`, and rejects only where the caller asks it to.

import type { Clock } from '../core/clock.js'
import type { Batch, MaybePromise } from '../core/gate.js'
import type { Change, StoreDriver } from './driver.js'
import type {
  BudgetOperation,
  LeaseOperation,
  NotUpdated,
  OnFailure,
  Results,
  StoreAnswer,
  Update,
  Updated,
} from './operation.js'

export type { NotUpdated, StoreAnswer, Updated }

/** Which value `store.update` changes. Each part may be any text. */
export interface ValueKey {
  /** The gate's name. Failures count against it. */
  readonly name: string
  /** What the value is, such as `'lockout'`. A new format of the value takes a new kind. */
  readonly kind: string
  /** Whose value it is. Leave it out for one value that all callers share. */
  readonly key?: string | undefined
}

export interface UpdateOptions {
  /** With `'reject'`, an update that the store did not make throws, whatever the store's own `onFailure` says. */
  readonly onFailure?: 'reject' | undefined
  /** What answers during an outage, unless the store was given an `onFailure`. `local` by default. */
  readonly defaultOnFailure?: OnFailure | undefined
}

/** Where gates keep their state. Make one with `memoryStore`, `createStore` or a database's own function. */
export interface Store {
  /** Exists only in the types, so that an object with just the published fields is not taken for a store. */
  readonly '~brand': 'Store'
  /** Whether other processes see the same state. Gates on such a store must be named. */
  readonly shared: boolean
  /** This process's clock, for waits and renewals. A shared store decides by its own. */
  readonly clock: Clock
  /** What `createStore` was given, if the store was made by it. */
  readonly driver?: StoreDriver

  /**
   * Changes one JSON value in one atomic step, at most once. A memory store answers at once. `change` may run
   * more than once, so it must have no side effects. From `expiresAtMs` on, the value reads as undefined.
   *
   * @example
   * const visits = await store.update({ name: 'trial', kind: 'visits', key }, (count: number = 0, nowMs) => ({
   *   result: count + 1,
   *   value: count + 1,
   *   expiresAtMs: nowMs + 86_400_000,
   * }))
   */
  update<Value, Result>(
    key: ValueKey,
    change: Change<Value, Result>,
    options: { readonly onFailure: 'reject' },
  ): MaybePromise<Updated<Result>>
  update<Value, Result>(
    key: ValueKey,
    change: Change<Value, Result>,
    options?: UpdateOptions,
  ): MaybePromise<Updated<Result> | NotUpdated>

  /** What the store adds to the stats of the gate with this name. */
  stats(name: string): { keys?: number; storeFailures?: number; storeAvailable?: boolean }

  /** @internal The operations that are given one batch are made all or none. */
  run<Value, Result>(operation: Update<Value, Result>, batch?: Batch): MaybePromise<StoreAnswer<Result>>
  /** @internal */
  run<Type extends keyof Results>(
    operation: (BudgetOperation | LeaseOperation) & { readonly type: Type },
    batch?: Batch,
  ): MaybePromise<StoreAnswer<Results[Type]>>
}
