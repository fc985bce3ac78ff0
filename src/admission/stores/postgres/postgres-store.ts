// One limit across a fleet, in the database that the app already has. Each decision is one transaction, checked
// against Postgres's own clock.
//
// When it breaks: a call that is not served within `timeoutMs`, whether a lock or the server is the cause, is
// answered by `onFailure` and is not committed later.

import { checker } from '../../core/options.js'
import { createStore, FAILOVER_OPTIONS, type FailoverOptions, withUpdate } from '../create-store.js'
import { DEFAULT_TABLE, DEFAULT_TIMEOUT_MS, tableOf } from '../sql-table.js'
import type { Store } from '../store.js'
import { adapt, type PostgresClient } from './clients.js'
import { PostgresDriver, SET_UP_MS } from './postgres-driver.js'
import { createSql } from './set-up.js'

export interface PostgresStoreOptions extends FailoverOptions {
  /** The table's name, or `schema.name`. `spillway` by default. */
  table?: string | undefined
  /** Whether to create the table if it is missing. True by default. See `postgresSchema`. */
  createTable?: boolean | undefined
  /** How long to wait for Postgres before answering by `onFailure`. 1000 by default. */
  timeoutMs?: number | undefined
}

export interface PostgresStore extends Store {
  /**
   * Connects, and creates or checks the table. The first call does that anyway; await this to have a missing
   * privilege or a wrong address stop the app as it starts.
   */
  ready(): Promise<void>
}

/**
 * Keeps rates, quotas and slots in one Postgres table. It takes a `pg` pool, a postgres.js client or Neon's HTTP
 * client, which stays yours to use and to close.
 *
 * @example
 * const store = postgresStore(new Pool({ connectionString: process.env.DATABASE_URL }))
 * app.use(rateLimit({ name: 'api', limit: 100, windowMs: 60_000, store }))
 */
export function postgresStore(pool: PostgresClient, options: PostgresStoreOptions = {}): PostgresStore {
  const check = checker('postgresStore')
  check.known(options, ['table', 'createTable', ...FAILOVER_OPTIONS])
  const { table = DEFAULT_TABLE, createTable = true, timeoutMs = DEFAULT_TIMEOUT_MS, ...failover } = options
  check.oneOf('createTable', createTable, [true, false])
  const client = adapt(check, pool, SET_UP_MS + check.duration('timeoutMs', timeoutMs))
  const driver = new PostgresDriver(client, tableOf(check, table, true), createTable, timeoutMs)
  const store = createStore(
    {
      name: 'postgresStore',
      ...withUpdate(driver.updateAll.bind(driver)),
      hasKeys: driver.hasKeys.bind(driver),
    },
    { ...failover, timeoutMs },
  )
  return Object.assign(store, { ready: () => driver.ready() })
}

/** The SQL that creates the store's table, for a migration. It may be run more than once. */
export function postgresSchema(options: Pick<PostgresStoreOptions, 'table'> = {}): string {
  const check = checker('postgresSchema')
  check.known(options, ['table'])
  return createSql(tableOf(check, options.table ?? DEFAULT_TABLE, true))
}
