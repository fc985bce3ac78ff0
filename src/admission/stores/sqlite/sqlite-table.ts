// The store's table, and one attempt at a transaction on it. Nothing here waits, and the connection is left
// with the settings it had. A database that has no tables yet is put in WAL mode, where readers hold up no commit.

import type { Clock } from '../../core/clock.js'
import type { ChangeAll } from '../driver.js'
import { checkFormat, FORMAT, ROWS_PER_SWEEP, rowsOf, sweepSchedule, type Table } from '../sql-table.js'

type Bound = string | number | null

interface Statement {
  get(...values: Bound[]): unknown
  run(...values: Bound[]): { changes: number | bigint }
}

/** An open database of better-sqlite3, `node:sqlite` or `bun:sqlite`. */
export interface SqliteDatabase {
  exec(sql: string): unknown
  prepare(sql: string): Statement
}

type Statements = Record<'read' | 'find' | 'revalue' | 'write' | 'remove' | 'sweep', Statement>

export const BUSY: unique symbol = Symbol('busy')

/** Another connection has the file, or the app has a transaction open on this one. The clients' codes differ. */
const IS_BUSY = /database (table )?is locked|within a transaction|connection is busy/

const firstColumn = (row: unknown): string | undefined => (row ? Object.values(row)[0] : undefined)

export class SqliteTable {
  readonly #isSweepDue = sweepSchedule()
  #statements: Statements | undefined

  constructor(
    readonly database: SqliteDatabase,
    readonly table: Table,
    readonly clock: Clock,
  ) {}

  update<Result>(keys: readonly string[], change: ChangeAll<string, Result>): Result | typeof BUSY {
    return this.#attempt((statements) => this.#change(statements, keys, change))
  }

  hasKeys(prefix: string): boolean | typeof BUSY {
    return this.#attempt(({ find }) => Boolean(find.get(prefix, `${prefix}\x7f`, this.clock.wall())))
  }

  #attempt<T>(work: (statements: Statements) => T): T | typeof BUSY {
    const { database } = this
    try {
      return this.#withoutWaiting(() => {
        if (!this.#statements && !database.prepare('SELECT 1 FROM sqlite_master').get())
          database.exec('PRAGMA journal_mode = WAL')
        return this.#transaction(() => {
          this.#statements ??= this.#setUp()
          return work(this.#statements)
        })
      })
    } catch (error) {
      if (IS_BUSY.test((error as Error).message)) return BUSY
      throw error
    }
  }

  #withoutWaiting<T>(work: () => T): T {
    const { database } = this
    const timeoutMs = firstColumn(database.prepare('PRAGMA busy_timeout').get())
    database.exec('PRAGMA busy_timeout = 0')
    try {
      return work()
    } finally {
      database.exec(`PRAGMA busy_timeout = ${timeoutMs}`)
    }
  }

  #transaction<T>(work: () => T): T {
    const { database } = this
    database.exec('BEGIN IMMEDIATE')
    try {
      const result = work()
      database.exec('COMMIT')
      return result
    } catch (error) {
      // The table may have been dropped, or made by this very transaction.
      this.#statements = undefined
      try {
        database.exec('ROLLBACK')
      } catch {
        // After some errors, such as a full disk, SQLite has rolled back by itself.
      }
      throw error
    }
  }

  #change<Result>(
    statements: Statements,
    keys: readonly string[],
    change: ChangeAll<string, Result>,
  ): Result {
    const { read, revalue, write, remove, sweep } = statements
    const nowMs = this.clock.wall()
    const values = keys.map((key) => firstColumn(read.get(key)))
    const { result, writes } = change(values, nowMs)
    const rows = rowsOf(keys, writes)
    for (const { key, value, expiresAtMs, place } of rows) {
      if (value === null) remove.run(key)
      else if (!values[place] || !revalue.run(value, key, expiresAtMs).changes)
        write.run(key, value, expiresAtMs)
    }
    if (rows.length && this.#isSweepDue(rows.length, nowMs)) sweep.run(nowMs)
    return result
  }

  #setUp(): Statements {
    const { database, table } = this
    const { id, index } = table
    database.exec(
      `CREATE TABLE IF NOT EXISTS ${id} (key TEXT PRIMARY KEY, value TEXT NOT NULL, expires_at_ms INTEGER) WITHOUT ROWID`,
    )
    const read = database.prepare(`SELECT value FROM ${id} WHERE key = ?`)
    checkFormat(table, firstColumn(read.get('format')))
    database.exec(`CREATE INDEX IF NOT EXISTS ${index} ON ${id} (expires_at_ms)`)
    database.exec(`INSERT OR IGNORE INTO ${id} (key, value) VALUES ('format', '${FORMAT}')`)
    return {
      read,
      find: database.prepare(
        `SELECT 1 FROM ${id} WHERE key >= ? AND key < ? AND coalesce(expires_at_ms > ?, 1)`,
      ),
      // Leaves the index alone, so a commit writes fewer pages.
      revalue: database.prepare(`UPDATE ${id} SET value = ? WHERE key = ? AND expires_at_ms = ?`),
      write: database.prepare(`REPLACE INTO ${id} (key, value, expires_at_ms) VALUES (?, ?, ?)`),
      remove: database.prepare(`DELETE FROM ${id} WHERE key = ?`),
      sweep: database.prepare(
        `DELETE FROM ${id} WHERE key IN (SELECT key FROM ${id} WHERE expires_at_ms <= ? LIMIT ${ROWS_PER_SWEEP})`,
      ),
    }
  }
}
