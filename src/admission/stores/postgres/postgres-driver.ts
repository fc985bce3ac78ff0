// The store's values in a Postgres table: compare-and-set, one round trip and one transaction at a time.
// The table is checked before the first call, and again after any failure.

import { systemClock } from '../../core/clock.js'
import { CompareAndSet, type Proposal, type Registers, type Text } from '../compare-and-set.js'
import type { ChangeAll, StoreCall } from '../driver.js'
import { olderLocksSql } from '../migration/older-replicas.js'
import { ServerClock } from '../server-clock.js'
import { type Row, rowsOf, sweepSchedule, type Table } from '../sql-table.js'
import type { Client } from './clients.js'
import { setUp } from './set-up.js'
import * as sql from './statements.js'

/** Making the table flushes to disk, in a process that is busy starting. */
export const SET_UP_MS = 10_000
const READ_ONLY = '25006'

/** The client's error holds the query: only its text goes on. */
function explain({ message, code }: Error & { code?: string }): Error {
  if (code !== READ_ONLY) return new Error(message || code)
  return new Error(
    "the connection is read-only; connect to the primary. To leave a standby after a failover, postgres.js needs target_session_attrs: 'read-write'",
  )
}

function textsOf(keys: readonly string[], rows: unknown[][]): Text[] {
  const texts = new Map(rows as [string, string][])
  return keys.map((key) => texts.get(key) ?? '')
}

export class PostgresDriver {
  readonly #values = new CompareAndSet()
  readonly #serverClock = new ServerClock()
  readonly #isSweepDue = sweepSchedule()
  /** The table's full name, while it is known to be usable. */
  #id: string | undefined

  constructor(
    readonly client: Client,
    readonly table: Table,
    readonly createTable: boolean,
    readonly timeoutMs: number,
  ) {}

  ready(): Promise<void> {
    return new Promise((resolve, reject) => {
      const waitMs = Math.max(SET_UP_MS, this.timeoutMs)
      const cancel = systemClock.after(waitMs, () =>
        reject(new Error(`postgresStore: no answer from the pool or from Postgres within ${waitMs} ms`)),
      )
      this.#setUp(() => {})
        .then(
          () => resolve(),
          (error) => reject(explain(error)),
        )
        .finally(cancel)
    })
  }

  updateAll<Result>(
    keys: readonly string[],
    change: ChangeAll<string, Result>,
    call: StoreCall,
  ): Promise<Result> {
    return this.#onTable(call, (id) =>
      this.#values.updateAll(this.#registers(id, keys, call), keys, change, call),
    )
  }

  hasKeys(prefix: string, call: StoreCall): Promise<boolean> {
    return this.#onTable(call, async (id) => (await this.#run(sql.findSql(id, prefix))).length > 0)
  }

  async #onTable<T>(call: StoreCall, work: (id: string) => Promise<T>): Promise<T> {
    try {
      return await work(this.#id ?? (await this.#setUp(() => call.restart())))
    } catch (error) {
      this.#id = undefined
      throw explain(error as Error)
    }
  }

  async #setUp(onAnswer: () => void): Promise<string> {
    this.#id = await setUp(
      this.table,
      this.createTable,
      this.timeoutMs,
      (statements) => this.client.run(statements).finally(onAnswer),
      (statements) => this.#run(statements, SET_UP_MS).finally(onAnswer),
    )
    return this.#id
  }

  #registers(id: string, keys: readonly string[], call: StoreCall): Registers {
    const read = async (...before: string[]) =>
      textsOf(keys, await this.#run([...before, ...sql.readSql(id, keys)]))
    return {
      nowMs: () => this.#serverClock.toServerMs(systemClock.now()),
      read,
      claim: (claim) => read(sql.claimSql(id, claim)),
      write: async (proposal) => {
        const [all, whole] = this.client.mayResend ? withRecord(keys, proposal) : [keys, proposal]
        const rows = await this.#write(id, all, whole, call)
        if (rows.some(([key, value]) => value === null || key === all[keys.length])) return 'written'
        const texts = textsOf(keys, rows)
        const isFromBefore = all.length === 1 && texts[0] === proposal.expected[0]?.text
        return isFromBefore && !proposal.claimMs && !call.abandoned ? read() : texts
      },
    }
  }

  #write(id: string, keys: readonly string[], proposal: Proposal, call: StoreCall): Promise<unknown[][]> {
    const { client, timeoutMs } = this
    const rows = rowsOf(keys, proposal.writes)
    const first = rows[0] as Row
    const one = keys.length === 1 && first.value !== null && sql.writeOneQuery(id, first, proposal, timeoutMs)
    const locks = olderLocksSql(rows.map(({ key }) => key))
    const sweep = this.#isSweepDue(rows.length, proposal.fromMs) ? [sql.sweepSql(id, proposal.fromMs)] : []
    const asText = () => {
      const write = one ? [sql.sqlOf(one)] : sql.writeAllSql(id, keys, rows, proposal)
      return client.run([...sql.beginSql(timeoutMs), ...locks, ...write, ...sweep])
    }
    // A prepared statement would wait for a locked table without end, so during an outage none is sent.
    const mayPrepare = one && !locks.length && !sweep.length && !call.probing
    return this.#timed(() => (mayPrepare && client.runPrepared?.(one, asText)) || asText())
  }

  #run(statements: string[], timeoutMs = this.timeoutMs): Promise<unknown[][]> {
    return this.#timed(() => this.client.run([...sql.beginSql(timeoutMs), ...statements]))
  }

  /** Sends statements that answer with the time too, and resolves to their other rows. */
  async #timed(send: () => Promise<unknown[][]>): Promise<unknown[][]> {
    const sentAt = systemClock.now()
    const rows = await send()
    const time = rows.find(([key]) => key === null)
    this.#serverClock.observe(Number(time?.[1]), sentAt, systemClock.now())
    return rows.filter((row) => row !== time)
  }
}

/** Adds a row of the write's own. A write that is sent again finds it, and so knows that it has been applied. */
function withRecord(keys: readonly string[], proposal: Proposal): [string[], Proposal] {
  const expected = [...proposal.expected, { text: '', isVacant: true }]
  const writes = [
    ...keys.map((_, index) => proposal.writes[index]),
    { value: '1', expiresAtMs: proposal.untilMs },
  ]
  return [[...keys, `v2:reply:${crypto.randomUUID()}`], { ...proposal, expected, writes }]
}
