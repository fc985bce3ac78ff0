// What the Postgres and SQLite stores have in common: one table of keys, values and expiries, with its format's
// version in the row `format`. Expired rows are deleted a few at a time by the writes themselves, so there is no timer.

import type { Checker } from '../core/options.js'
import type { Write } from './driver.js'

export const FORMAT = 1
export const DEFAULT_TABLE = 'spillway'
/** A database may have to connect, wait for a lock and flush to disk. */
export const DEFAULT_TIMEOUT_MS = 1000

/** Twice what is written between two sweeps, so that sweeping always catches up. */
export const ROWS_PER_SWEEP = 500
const SWEEP_EVERY_MS = 1000

export interface Table {
  /** As the user wrote it. */
  readonly name: string
  /** These two are quoted for SQL. */
  readonly id: string
  readonly index: string
}

export function tableOf(check: Checker, name: unknown, maySchema: boolean): Table {
  const parts = typeof name === 'string' ? name.split('.') : []
  if (!parts.length || parts.length > (maySchema ? 2 : 1) || parts.some((part) => !/^\w{1,56}$/.test(part))) {
    check.fail(
      'table',
      name,
      `1 to 56 letters, digits or underscores${maySchema ? ', after a schema and a dot if you like' : ''}`,
    )
  }
  return { name: name as string, id: `"${parts.join('"."')}"`, index: `"${parts.at(-1)}_expiry"` }
}

/** A table that has lost its `format` row was emptied, and holds nothing that could be misread. */
export function checkFormat(table: Table, stored: unknown): void {
  if (`${stored ?? FORMAT}` === `${FORMAT}`) return
  throw new Error(
    `table ${table.name} holds format ${stored}, and this release of Spillway reads format ${FORMAT}; upgrade Spillway`,
  )
}

export type Row = { place: number; key: string; value: string | null; expiresAtMs: number | null }

/** Expiries are rounded up to the second, so that a busy key seldom touches the index on them. */
export function rowsOf(keys: readonly string[], writes: readonly (Write<string> | undefined)[]): Row[] {
  const rows: Row[] = []
  writes.forEach((write, place) => {
    if (write?.value === undefined) return
    const expiresAtMs = write.expiresAtMs === undefined ? null : Math.ceil(write.expiresAtMs / 1000) * 1000
    rows.push({ place, key: keys[place] as string, value: write.value, expiresAtMs })
  })
  return rows
}

/** Returns a function that is told of each write, and says whether to sweep with it. */
export function sweepSchedule(): (rows: number, nowMs: number) => boolean {
  let written = 0
  let sweptAtMs = -Infinity
  return (rows, nowMs) => {
    written += rows
    if (2 * written < ROWS_PER_SWEEP && Math.abs(nowMs - sweptAtMs) < SWEEP_EVERY_MS) return false
    written = 0
    sweptAtMs = nowMs
    return true
  }
}
