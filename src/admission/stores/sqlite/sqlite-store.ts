// Limits in a file: they survive a restart, and all the processes of one machine share them. A batch is one
// synchronous transaction, on the machine's clock.
//
// When it breaks: SQLite would wait for a busy file by blocking the event loop, so the store turns that off for
// its own statements and tries again on a timer. After `timeoutMs` the call is answered by `onFailure`.

import { clockOf, sleep, systemClock } from '../../core/clock.js'
import { checker } from '../../core/options.js'
import { createStore, FAILOVER_OPTIONS, type FailoverOptions, withUpdate } from '../create-store.js'
import type { StoreCall, StoreDriver } from '../driver.js'
import { DEFAULT_TABLE, DEFAULT_TIMEOUT_MS, tableOf } from '../sql-table.js'
import type { Store } from '../store.js'
import { BUSY, type SqliteDatabase, SqliteTable } from './sqlite-table.js'

export interface SqliteStoreOptions extends FailoverOptions {
  /** The table's name. `spillway` by default. */
  table?: string | undefined
  /** How long to wait for a busy file before answering by `onFailure`. 1000 by default. */
  timeoutMs?: number | undefined
}

const RETRY_WITHIN_MS = 3

/** The `sqlite3` package and D1 have `prepare` too, but answer later. */
function isSynchronous(database: SqliteDatabase): boolean {
  if (typeof database?.prepare !== 'function' || typeof database.exec !== 'function') return false
  return 'timeout' in Object(database.prepare('PRAGMA busy_timeout').get?.())
}

async function whenFree<T>(call: StoreCall, attempt: () => T | typeof BUSY): Promise<T> {
  while (!call.abandoned) {
    const result = attempt()
    if (result !== BUSY) return result
    await sleep(systemClock, Math.random() * RETRY_WITHIN_MS)
  }
  throw new Error('the database file is busy')
}

/**
 * Keeps rates, quotas and slots in one SQLite table, which it creates. The database stays yours to use and to close.
 *
 * @example
 * const database = new DatabaseSync('limits.db')
 * database.exec('PRAGMA busy_timeout = 5000; PRAGMA synchronous = NORMAL')
 * const monthly = quota({ name: 'calls', limit: 10_000, period: 'month', store: sqliteStore(database) })
 */
export function sqliteStore(database: SqliteDatabase, options: SqliteStoreOptions = {}): Store {
  const check = checker('sqliteStore')
  if (!isSynchronous(database)) {
    check.fail('the database', database, 'an open database of better-sqlite3, node:sqlite or bun:sqlite')
  }
  check.known(options, ['table', ...FAILOVER_OPTIONS])
  const { table: name = DEFAULT_TABLE, timeoutMs = DEFAULT_TIMEOUT_MS, ...failover } = options
  const table = new SqliteTable(database, tableOf(check, name, false), clockOf(check, options.clock))

  const driver: StoreDriver = {
    name: 'sqliteStore',
    ...withUpdate((keys, change, call) => whenFree(call, () => table.update(keys, change))),
    hasKeys: (prefix, call) => whenFree(call, () => table.hasKeys(prefix)),
  }
  const store = createStore(driver, { ...failover, timeoutMs })
  try {
    // Wrong wiring shows now. If the file is busy, the first call makes the table instead.
    table.update([], () => ({ result: undefined, writes: [] }))
  } catch (cause) {
    throw new Error(`sqliteStore: ${(cause as Error).message}`, { cause })
  }
  return store
}
