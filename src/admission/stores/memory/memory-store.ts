// A store in this process's memory, which answers at once. What it does when it is full is in memory-tables.ts.

import { type Clock, clockOf } from '../../core/clock.js'
import { checker } from '../../core/options.js'
import type { Change } from '../driver.js'
import { answerOf, type NotUpdated, type Operation, type Update, type Updated } from '../operation.js'
import type { Store, UpdateOptions, ValueKey } from '../store.js'
import { updateOf } from '../values.js'
import { MemoryLeases } from './memory-leases.js'
import { MAX_KEYS, MemoryTables } from './memory-tables.js'

export interface MemoryStoreOptions {
  /** The most keys one gate may have at once. 250,000 by default. */
  maxKeys?: number | undefined
  clock?: Clock | undefined
}

/** A store that answers at once. */
export interface MemoryStore extends Store {
  readonly shared: false
  update<Value, Result>(
    key: ValueKey,
    change: Change<Value, Result>,
    options: { readonly onFailure: 'reject' },
  ): Updated<Result>
  update<Value, Result>(
    key: ValueKey,
    change: Change<Value, Result>,
    options?: UpdateOptions,
  ): Updated<Result> | NotUpdated
}

class InMemory extends MemoryTables implements MemoryStore {
  declare readonly '~brand': 'Store'
  readonly #leases = new MemoryLeases(this.clock)

  update<Value, Result>(at: ValueKey, change: Change<Value, Result>, options?: UpdateOptions): never {
    return this.run(updateOf(at, change, options))
  }

  override run<Value, Result>(operation: Update<Value, Result> | Operation): never {
    if (!('lease' in operation)) return super.run(operation)
    return answerOf(operation, this.#leases[operation.type](operation.pool, operation.lease)) as never
  }
}

/**
 * Keeps budgets in this process. Each gate makes its own unless given one.
 *
 * @example
 * rate({ limit: 100, windowMs: 60_000, store: memoryStore({ maxKeys: 1_000_000 }) })
 */
export function memoryStore(options: MemoryStoreOptions = {}): MemoryStore {
  const check = checker('memoryStore')
  check.known(options, ['maxKeys', 'clock'])
  return new InMemory(clockOf(check, options.clock), check.count('maxKeys', options.maxKeys ?? MAX_KEYS))
}
