// The three clients, described by shape so that no package is needed. Each runs some statements as one
// transaction in one round trip. No connection is held, and none of its settings is left changed.

import { hashKey } from '../../core/keys.js'
import type { Checker } from '../../core/options.js'
import type { Query } from './statements.js'

/** A `Pool` of the `pg` package. */
export interface PgPool {
  readonly totalCount: number
  query(text: string): Promise<unknown>
}

/** What `postgres(url)` returns in postgres.js. */
export interface PostgresJs {
  unsafe(text: string): PromiseLike<unknown>
  reserve(): unknown
}

/** What `neon(url)` returns in `@neondatabase/serverless`. */
export interface Neon {
  query(text: string): unknown
  transaction(queries: never[]): Promise<unknown>
}

export type PostgresClient = PgPool | PostgresJs | Neon

export interface Client {
  /** Whether a request may reach Postgres twice, as one does through a `fetch` that retries. */
  readonly mayResend: boolean
  /** Resolves to the rows of all the statements. Columns go by position, since a client may rename them. */
  run(statements: readonly string[]): Promise<unknown[][]>
  /** Saves planning, which is most of a small statement's time. Where that cannot be done, it calls `otherwise`. */
  runPrepared?(query: Query, otherwise: () => Promise<unknown[][]>): Promise<unknown[][]>
}

interface WholePgPool {
  readonly totalCount: number
  readonly idleCount: number
  readonly waitingCount: number
  readonly ending: boolean
  readonly options: { max: number; password?: unknown }
  readonly Client: unknown
  query(query: object): Promise<unknown>
  on(event: string, listener: (client: unknown) => void): unknown
  emit(event: string, client: unknown): unknown
}

/** The second is for when the first has hung. They close themselves, since nobody else knows of them. */
const SPARE = { max: 2, min: 0, idleTimeoutMillis: 1000, allowExitOnIdle: true }

/** Nothing ran: a pooler has lost a prepared statement or mixed it up, or READ COMMITTED is not the default. */
const CANNOT_PREPARE = ['26000', '42P05', '40001']

function rowsIn(results: unknown): unknown[][] {
  const rows: unknown[][] = []
  for (const result of Array.isArray(results) ? results : [results])
    for (const row of result.rows ?? [result].flat()) rows.push(Array.isArray(row) ? row : Object.values(row))
  return rows
}

/** Connects as the app's pool does, its `connect` listeners included. */
function spareOf(pool: WholePgPool, giveUpMs: number): WholePgPool {
  const { options, Client } = pool
  const Pool = pool.constructor as new (options: object) => WholePgPool
  // pg hides the password from a spread.
  const spare = new Pool({
    ...options,
    password: options.password,
    Client,
    ...SPARE,
    connectionTimeoutMillis: giveUpMs,
  })
  spare.on('error', () => {})
  spare.on('connect', (client) => pool.emit('connect', client))
  return spare
}

/**
 * Never queues for the app's pool: a limit would wait behind the work that it should hold back, and a handler
 * that settles inside its transaction would wait for itself.
 */
function fromPg(pool: WholePgPool, giveUpMs: number): Client {
  let spare: WholePgPool | undefined
  let mayPrepare = true
  let hasPrepared = false
  const names = new Map<string, string>()

  function query(text: string, name?: string, values?: Query['values']): Promise<unknown[][]> {
    const isExhausted = pool.totalCount - pool.idleCount + pool.waitingCount >= pool.options.max
    let from = pool
    if (isExhausted && !pool.ending) from = spare ??= spareOf(pool, giveUpMs)
    // pg closes a connection whose query has failed or hung, so the next one finds a new primary.
    return from.query({ text, name, values, rowMode: 'array', query_timeout: giveUpMs }).then(rowsIn)
  }

  return {
    mayResend: false,
    run: (statements) => query(statements.join(';')),
    runPrepared({ text, values }, otherwise) {
      if (!mayPrepare) return otherwise()
      // Behind a pooler, a name may meet what another process has prepared, so it stands for one text.
      if (!names.has(text)) names.set(text, `spillway_${hashKey(text).slice(0, 16)}`)
      return query(text, names.get(text), values).then(
        (rows) => {
          hasPrepared = true
          return rows
        },
        (error) => {
          const cannot = CANNOT_PREPARE.includes(error.code)
          // Another pooler may refuse in other words, and would otherwise begin an outage after each probe.
          if (cannot || !hasPrepared) mayPrepare = false
          return cannot ? otherwise() : Promise.reject(error)
        },
      )
    },
  }
}

function fromPostgresJs(sql: PostgresJs): Client {
  return { mayResend: false, run: async (statements) => rowsIn(await sql.unsafe(statements.join(';'))) }
}

function fromNeon(sql: Neon): Client {
  return {
    mayResend: true,
    async run(statements) {
      const results = await sql.transaction(statements.map((text) => sql.query(text) as never))
      return (results as unknown[]).flatMap((result) => rowsIn([result]))
    },
  }
}

export function adapt(check: Checker, client: PostgresClient, giveUpMs: number): Client {
  const has = (name: string): boolean => name in Object(client)
  if (has('totalCount')) return fromPg(client as unknown as WholePgPool, giveUpMs)
  if (has('unsafe') && has('reserve')) return fromPostgresJs(client as PostgresJs)
  if (has('unsafe') && has('transaction')) return fromNeon(client as Neon)
  // A URL may hold a password, so it is not quoted.
  return check.fail(
    'the pool',
    typeof client === 'string' ? '…' : client,
    'a pg Pool (not a Client), such as new Pool({ connectionString }), or what postgres(url) or neon(url) returns',
  )
}
