// The SQL that reads and writes values. It answers with rows of two columns: a key and its value; any text and NULL,
// if the write was made; and last NULL and Postgres's time, in epoch milliseconds.
//
// Rows are locked only within one round trip, and in the order of their keys, so two batches cannot deadlock.
// Keys that are only compared are not locked, so a refusal writes nothing and an older release is never held up.
// A server that was frozen runs what it was sent once it wakes, so each write checks the time.

import { type Claim, DIGITS, type Expected, MARK_LENGTH, type Proposal } from '../compare-and-set.js'
import { ROWS_PER_SWEEP, type Row } from '../sql-table.js'

const NOW_MS = `date_part('epoch', clock_timestamp()) * 1000`
const COLUMNS = '(key, value, expires_at_ms)'
const OVERWRITE =
  'ON CONFLICT (key) DO UPDATE SET value = excluded.value, expires_at_ms = excluded.expires_at_ms'
/** Left to itself, the planner reads a table of a few thousand rows whole, which takes three times as long. */
const BY_INDEX = 'SET LOCAL enable_seqscan = off'
/** A setting that takes keys from one statement to the next. */
const DOOMED = 'spillway.keys_to_delete'
/** A batch that began a moment ago must still find a row that was live by its time. */
const SWEEP_AFTER_MS = 60_000

/** Reading the clock also keeps a proxy such as Hyperdrive from caching a query. */
export const TIME_SQL = `SELECT NULL, (${NOW_MS})::text`

/** An E string means the same whatever `standard_conforming_strings` says. */
const literal = (text: string): string => `E'${text.replace(/['\\]/g, '$&$&')}'`
const anyOf = (keys: readonly string[]): string => `ANY (${arrayOf(keys)})`

/** One constant, which Postgres parses far faster than a list. */
function arrayOf(items: readonly (string | number | boolean | null)[], type = 'text'): string {
  const quoted = items.map((item) =>
    typeof item === 'string' ? `"${item.replace(/["\\]/g, '\\$&')}"` : `${item}`,
  )
  return `${literal(`{${quoted.join()}}`)}::${type}[]`
}

/** Both end with the transaction, which is all that a pooler keeps on one connection. */
export const beginSql = (timeoutMs: number): string[] => [
  'SET TRANSACTION ISOLATION LEVEL READ COMMITTED',
  `SET LOCAL statement_timeout = ${Math.ceil(timeoutMs)}`,
]

export function readSql(id: string, keys: readonly string[]): string[] {
  return [BY_INDEX, `SELECT key, value FROM ${id} WHERE key = ${anyOf(keys)} UNION ALL ${TIME_SQL}`]
}

/** Answers with one key that begins with `prefix` and has not expired, if there is one. */
export function findSql(id: string, prefix: string): string[] {
  return [
    BY_INDEX,
    `(SELECT key, '' FROM ${id} WHERE key >= ${literal(prefix)} AND key < ${literal(`${prefix}\x7f`)}
AND coalesce(expires_at_ms > ${NOW_MS}, true) LIMIT 1) UNION ALL ${TIME_SQL}`,
  ]
}

export function claimSql(id: string, { mark, keys }: Claim): string {
  return `UPDATE ${id} SET value = '${mark}' || substr(value, CASE WHEN value LIKE '!%' THEN ${MARK_LENGTH + 1} ELSE 1 END)
WHERE key = ANY (ARRAY(SELECT key FROM ${id} WHERE key = ${anyOf(keys)} ORDER BY key FOR UPDATE))
AND CASE WHEN value NOT LIKE '!%' THEN true ELSE substr(value, 2, ${DIGITS}) >= '${mark.slice(1, 1 + DIGITS)}'
  OR substr(value, ${2 + DIGITS}, ${DIGITS})::float8 <= ${NOW_MS} END`
}

export interface Query {
  readonly text: string
  readonly values: readonly (string | number | null)[]
}

/**
 * The commonest write, of one key, as one statement that can be prepared. If it loses a race, the value that it
 * answers with is from before that.
 */
export function writeOneQuery(id: string, row: Row, proposal: Proposal, timeoutMs: number): Query {
  const { text, isVacant } = proposal.expected[0] as Expected
  const isDue = `${NOW_MS} BETWEEN $5 AND $6 AND set_config('lock_timeout', $7, true) <> ''`
  const write = isVacant
    ? `INSERT INTO ${id} AS held ${COLUMNS} SELECT $1::text, $2::text, $3::bigint WHERE ${isDue} ${OVERWRITE} WHERE`
    : `UPDATE ${id} AS held SET value = $2, expires_at_ms = $3 WHERE key = $1 AND`
  return {
    text: `WITH written AS (${write} held.value = $4 AND ${isDue} RETURNING key, NULL::text) TABLE written
UNION ALL SELECT key, value FROM ${id} WHERE key = $1 AND NOT EXISTS (TABLE written) UNION ALL ${TIME_SQL}`,
    values: [
      row.key,
      row.value,
      row.expiresAtMs,
      text,
      proposal.fromMs,
      proposal.untilMs,
      Math.ceil(timeoutMs),
    ],
  }
}

export function sqlOf({ text, values }: Query): string {
  return text.replace(/\$(\d)/g, (_, place) =>
    values[place - 1] === null ? 'NULL' : literal(`${values[place - 1]}`),
  )
}

/**
 * Writes all the rows or none. Only a row can be locked, so a key that has none is given its new one at once. The
 * last statement deletes those again if the write has lost, and otherwise the rows that were to go.
 */
export function writeAllSql(id: string, keys: readonly string[], rows: Row[], proposal: Proposal): string[] {
  const byPlace = new Map(rows.map((row) => [row.place, row]))
  const all = keys
    .map((key, index) => ({ key, expected: proposal.expected[index] as Expected, row: byPlace.get(index) }))
    .sort((one, other) => (one.key < other.key ? -1 : 1))
  const columns = [
    arrayOf(all.map(({ key }) => key)),
    arrayOf(all.map(({ expected }) => expected.text)),
    arrayOf(
      all.map(({ expected }) => expected.isVacant),
      'bool',
    ),
    arrayOf(all.map(({ row }) => (row ? (row.value ?? '') : null))),
    arrayOf(
      all.map(({ row }) => row?.expiresAtMs ?? null),
      'bigint',
    ),
  ]
  const asked = `unnest(${columns.join()}) asked (key, expected, is_vacant, wanted, expires_at_ms)`
  const insert = `INSERT INTO ${id} ${COLUMNS} SELECT key, wanted, expires_at_ms`
  const current = `SELECT value FROM ${id} WHERE key = asked.key`
  // Planning is a third of the time, so what a write does not need is left out.
  const found =
    rows.length < keys.length
      ? `CASE WHEN wanted IS NULL THEN (${current}) ELSE (${current} FOR UPDATE) END`
      : `(${current} FOR UPDATE)`
  const onlyUpdates = all.every(({ expected, row }) => !row || (row.value !== null && !expected.isVacant))
  const held = onlyUpdates
    ? `held AS (SELECT *, ${found} AS found FROM ${asked})`
    : `asked AS (SELECT * FROM ${asked}),
added AS (${insert} FROM asked WHERE is_vacant AND wanted <> '' ON CONFLICT DO NOTHING RETURNING key),
held AS (SELECT *, ${found} AS found FROM asked WHERE key NOT IN (TABLE added))`
  const doomed = `CASE WHEN has_won THEN ARRAY(SELECT key FROM held WHERE wanted = '' AND found <> '') ELSE ARRAY(TABLE added) END`
  const write = `WITH ${held},
verdict AS (
  SELECT bool_and(coalesce(found = expected, is_vacant AND coalesce(wanted, '') = '')) IS NOT FALSE
  AND ${NOW_MS} BETWEEN '${proposal.fromMs}' AND '${proposal.untilMs}' AS has_won FROM held
),
written AS (${insert} FROM held WHERE wanted <> '' AND (TABLE verdict) ${OVERWRITE})
SELECT key, coalesce(found, '') FROM held WHERE NOT (TABLE verdict)
UNION ALL SELECT ${onlyUpdates ? "''" : `left(set_config('${DOOMED}', (${doomed})::text, true), 0)`}, CASE WHEN NOT has_won THEN '' END FROM verdict
UNION ALL ${TIME_SQL}`
  const remove = `DELETE FROM ${id} WHERE key = ANY (current_setting('${DOOMED}')::text[])`
  return onlyUpdates ? [BY_INDEX, write] : [BY_INDEX, write, remove]
}

/** Comes after the writes and never waits, so it cannot close a circle of locks. */
export const sweepSql = (id: string, nowMs: number): string =>
  `DELETE FROM ${id} WHERE key = ANY (ARRAY(SELECT key FROM ${id} WHERE expires_at_ms <= ${Math.floor(nowMs) - SWEEP_AFTER_MS}
ORDER BY expires_at_ms LIMIT ${ROWS_PER_SWEEP} FOR UPDATE SKIP LOCKED))`
