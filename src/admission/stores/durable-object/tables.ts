// One object's SQLite tables, in format 1. Every method is synchronous, which in a Durable Object makes it
// atomic. Callers' text is stored as JSON, since SQLite would merge keys that are not well-formed Unicode.

import { type State, US_PER_MS } from '../../algorithms/algorithm.js'
import type { Step, Verdict } from '../../algorithms/decide.js'
import type { Account, Lease } from '../store.js'
import type { Sql } from './platform.js'
import type { Answers, SentPool } from './wire.js'

const FORMAT = 1

const SCHEMA = `
  CREATE TABLE format (version INTEGER NOT NULL);
  INSERT INTO format VALUES (${FORMAT});
  CREATE TABLE budgets (
    algorithm TEXT, key TEXT, state TEXT NOT NULL, ends_at_ms INTEGER NOT NULL, PRIMARY KEY (algorithm, key)
  ) WITHOUT ROWID;
  CREATE TABLE leases (
    id TEXT PRIMARY KEY, key TEXT, cost INTEGER NOT NULL, ends_at_ms INTEGER NOT NULL
  ) WITHOUT ROWID;`

export class Tables {
  readonly #sql: Sql
  readonly #written: (endsAtMs: number) => void

  /** Makes the tables if there are none. `written` hears when each thing that is stored can be deleted. */
  constructor(sql: Sql, written: (endsAtMs: number) => void) {
    this.#sql = sql
    this.#written = written
    if (!this.#row("SELECT 1 FROM sqlite_master WHERE name = 'format'")) {
      sql.exec(SCHEMA)
      written(0)
    }
    const version = this.#row('SELECT version FROM format')?.version
    if (version !== FORMAT) {
      throw new Error(
        `the object holds format ${version}, and this release of Spillway reads format ${FORMAT}`,
      )
    }
  }

  /** Takes one step on a budget. */
  update({ policy, key }: Account, step: (state: State | undefined) => Step): Verdict {
    const id = [policy.algorithm, JSON.stringify(key)]
    const stored = this.#row('SELECT state FROM budgets WHERE algorithm = ? AND key = ?', ...id)
    const { verdict, next } = step(stored && JSON.parse(stored.state as string))
    if (next) {
      const endsAtMs = Math.ceil(next[0] / US_PER_MS)
      this.#sql.exec('REPLACE INTO budgets VALUES (?, ?, ?, ?)', ...id, JSON.stringify(next), endsAtMs)
      this.#written(endsAtMs)
    }
    return verdict
  }

  reset({ policy, key }: Account): null {
    this.#sql.exec(
      'DELETE FROM budgets WHERE algorithm = ? AND key = ?',
      policy.algorithm,
      JSON.stringify(key),
    )
    return null
  }

  acquire(pool: SentPool, lease: Lease, nowMs: number): Answers['acquire'] {
    const key = JSON.stringify(lease.key) ?? null
    const held = this.#row(
      `SELECT total(cost) AS overall, total(cost * (key = ?)) AS own, total(id = ?) AS taken
       FROM leases WHERE ends_at_ms > ?`,
      key,
      lease.id,
      nowMs,
    ) as { overall: number; own: number; taken: number }
    if (held.taken) return 'granted'
    if (key !== null && held.own + lease.cost > (pool.maxPerKey ?? Infinity)) return 'key-full'
    if (held.overall + lease.cost > (pool.max ?? Infinity)) return 'full'
    if (lease.cost > 0) {
      this.#sql.exec(
        'REPLACE INTO leases VALUES (?, ?, ?, ?)',
        lease.id,
        key,
        lease.cost,
        nowMs + pool.leaseMs,
      )
      this.#written(nowMs + pool.leaseMs)
    }
    return 'granted'
  }

  renew(pool: SentPool, lease: Lease, nowMs: number): boolean {
    const query = 'UPDATE leases SET ends_at_ms = ? WHERE id = ? AND ends_at_ms > ? RETURNING 1'
    return this.#row(query, nowMs + pool.leaseMs, lease.id, nowMs) !== undefined
  }

  release(lease: Lease): null {
    this.#sql.exec('DELETE FROM leases WHERE id = ?', lease.id)
    return null
  }

  /** Deletes what has ended. Returns when the first of the rest ends, or `Infinity` if nothing is left. */
  sweep(nowMs: number): number {
    const firstEnds = ['budgets', 'leases'].map((table) => {
      this.#sql.exec(`DELETE FROM ${table} WHERE ends_at_ms <= ?`, nowMs)
      return (this.#row(`SELECT min(ends_at_ms) AS first FROM ${table}`)?.first as number | null) ?? Infinity
    })
    return Math.min(...firstEnds)
  }

  #row(query: string, ...bindings: unknown[]): Record<string, unknown> | undefined {
    return this.#sql.exec(query, ...bindings).toArray()[0]
  }
}
