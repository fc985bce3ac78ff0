// The Durable Object that holds a share of one gate's state. It decides by its own clock, with the same pure
// steps as the memory store, and all that it decides by is in SQLite, so eviction and restarts lose nothing.
// An alarm deletes what has expired, and an object left with nothing deletes its database too.

import { US_PER_MS } from '../../algorithms/algorithm.js'
import { decide, settle } from '../../algorithms/decide.js'
import type { ObjectStorage, Sql } from './platform.js'
import { Tables } from './tables.js'
import { type Answers, ORDERS_URL, type Order, type SentOrder, TOO_LATE } from './wire.js'

/** Expired state changes no decision, so deleting it can wait, and is done at most this often. */
const SWEEP_EVERY_MS = 60_000

function sqlOf(storage: ObjectStorage): Sql {
  try {
    storage.sql.exec('SELECT 1')
    return storage.sql
  } catch (cause) {
    throw new Error('SpillwayObject needs SQLite storage: list it under new_sqlite_classes', { cause })
  }
}

function carryOut(tables: Tables, order: Order, nowMs: number): Answers[Order['op']] {
  const now = nowMs * US_PER_MS
  switch (order.op) {
    case 'decide': {
      const { policy, cost, look } = order.charge
      return tables.update(order.charge, (state) => decide(policy, state, now, cost, look))
    }
    case 'settle': {
      const { account, receipt, actualCost } = order
      return tables.update(account, (state) => settle(account.policy, state, now, receipt, actualCost))
    }
    case 'reset':
      return tables.reset(order.account)
    case 'acquire':
      return tables.acquire(order.pool, order.lease, nowMs)
    case 'renew':
      return tables.renew(order.pool, order.lease, nowMs)
    case 'release':
      return tables.release(order.lease)
  }
}

/**
 * The Durable Object class behind `durableObjectStore`. Export it from your Worker, bind it, and list it under
 * `new_sqlite_classes`.
 *
 * @example
 * export { SpillwayObject } from 'hono-spillway/workers'
 */
export class SpillwayObject {
  /** Only a type, which `DurableObjectNamespace<SpillwayObject>` asks for. */
  declare readonly __DURABLE_OBJECT_BRAND: never
  readonly #storage: ObjectStorage
  #tables: Tables | undefined
  /** When the first thing ends that was written since the alarm was last looked at. */
  #firstEndMs = Infinity

  constructor(state: { readonly storage: ObjectStorage }, _env?: unknown) {
    this.#storage = state.storage
  }

  async fetch(request: Request): Promise<Response> {
    if (request.url !== ORDERS_URL) {
      return new Response('SpillwayObject takes orders only from a durableObjectStore of its version', {
        status: 404,
      })
    }
    const order = (await request.json()) as SentOrder
    const nowMs = Date.now()
    if (nowMs > (order.expiresAtMs ?? Infinity)) {
      return new Response('the order reached the object too late', { status: TOO_LATE })
    }
    const answer = carryOut(this.#open(), order, nowMs)
    if (this.#firstEndMs < Infinity) await this.#sweepAfter(this.#firstEndMs, await this.#storage.getAlarm())
    return new Response(JSON.stringify(answer))
  }

  async alarm(): Promise<void> {
    const firstEndMs = this.#open().sweep(Date.now())
    if (firstEndMs < Infinity) return this.#sweepAfter(firstEndMs, null)
    this.#tables = undefined
    await this.#storage.deleteAll()
  }

  #open(): Tables {
    this.#tables ??= new Tables(sqlOf(this.#storage), (endsAtMs) => {
      this.#firstEndMs = Math.min(this.#firstEndMs, endsAtMs)
    })
    return this.#tables
  }

  async #sweepAfter(endMs: number, alarmAtMs: number | null): Promise<void> {
    this.#firstEndMs = Infinity
    const dueAtMs = Math.max(endMs, Date.now() + SWEEP_EVERY_MS)
    if (dueAtMs < (alarmAtMs ?? Infinity)) await this.#storage.setAlarm(dueAtMs)
  }
}
