// Budgets and values in memory. It holds at most `maxKeys` per gate, owns no timer, and forgets a key only once its
// budget is full again or its value has expired. With no room it turns the newcomer away: letting them in
// uncounted, or evicting a key in debt, would let anyone who can fill the table switch the limit off.

import { type Policy, type State, US_PER_MS } from '../../algorithms/algorithm.js'
import { algorithmOf, decide, reset, settle } from '../../algorithms/decide.js'
import type { Clock } from '../../core/clock.js'
import { storedKey } from '../../core/keys.js'
import {
  answerOf,
  type BudgetOperation,
  type Charge,
  type NotUpdated,
  type Operation,
  type StoreAnswer,
  type Update,
} from '../operation.js'
import { KeyTable } from './key-table.js'

export const MAX_KEYS = 250_000

type Correction = Exclude<BudgetOperation, Charge>

/** A gate's keys of one algorithm, or its values of one kind. */
interface Table {
  readonly keys: KeyTable
  /** In microseconds. Values go by the wall clock, as they do in a shared store. */
  readonly now: () => number
  warned?: true
}

/** All that a rate or a lockout needs of a store, so that a bundle with only those has no more. */
export class MemoryTables {
  readonly shared = false
  readonly #tables = new Map<string, Map<string, Table>>()
  #lastPolicy: Policy | undefined
  #lastTable: Table | undefined

  constructor(
    readonly clock: Clock,
    private readonly maxKeys = MAX_KEYS,
  ) {}

  run<Value, Result>(operation: Update<Value, Result> | Operation): never
  run(operation: Operation): StoreAnswer {
    if (operation.type === 'charge') return this.#charge(operation)
    return operation.type === 'update' ? this.#update(operation) : this.#correct(operation as Correction)
  }

  /** One caller can be in several of a gate's tables, and `maxKeys` is for each. So this is the fullest. */
  stats(name: string): { keys: number } {
    const tables = [...(this.#tables.get(name)?.values() ?? [])]
    return { keys: Math.max(0, ...tables.map(({ keys, now }) => keys.live(now()))) }
  }

  #charge(charge: Charge): StoreAnswer {
    const { policy, cost, checkOnly } = charge
    const table = this.#seek(charge)
    const { keys } = table
    const now = table.now()
    if (cost > 0 && !keys.hasRoom(now)) return this.#full(charge, table, now)
    if (policy.algorithm === 'gcra' && cost > 0 && !checkOnly && !keys.wasReset) {
      return answerOf(charge, keys.chargeBucket(policy, now, cost))
    }
    const { verdict, next } = decide(policy, keys.read(), now, cost, checkOnly)
    if (next) keys.write(next, now)
    return answerOf(charge, verdict)
  }

  #correct(operation: Correction): StoreAnswer {
    const table = this.#seek(operation)
    const { keys } = table
    const now = table.now()
    const { verdict, next } =
      operation.type === 'settle'
        ? settle(operation.policy, keys.read(), now, operation.receipt, operation.actualCost)
        : { verdict: undefined, next: reset(keys.read(), now) }
    if (next && !keys.hasRoom(now)) return this.#full(operation, table, now)
    if (next) keys.write(next, now)
    return answerOf(operation, verdict)
  }

  #update(update: Update): StoreAnswer {
    const { name, kind, change, checkOnly = false } = update
    const key = storedKey(name, update.key)
    const table = this.#tableOf(name, `u.${kind}`, undefined, true)
    const { keys } = table
    const now = table.now()
    keys.seek(key)
    const state = keys.read()
    const stored = state && state[0] > now ? state[1] : undefined
    const { result, value, expiresAtMs = Infinity, refused } = change(stored, now / US_PER_MS, checkOnly)
    if (value !== undefined && (value !== null || stored !== undefined)) {
      // `change` may have used this table.
      keys.seek(key)
      if (stored === undefined && !keys.hasRoom(now)) return this.#full(update, table, now)
      const next = value === null ? [0] : [expiresAtMs * US_PER_MS, value]
      if (!checkOnly) keys.write(next as unknown as State, now)
    }
    return answerOf(update, result, refused)
  }

  #full({ name, onFailure }: Operation, table: Table, now: number): NotUpdated {
    // What follows a line break in a stored name only keeps unnamed gates apart.
    const gate = `gate "${name.split('\n')[0]}"`
    if (!table.warned) {
      console.warn(
        `${gate} has ${this.maxKeys} keys in memory and refuses new ones; raise memoryStore({ maxKeys })`,
      )
    }
    table.warned = true
    if (onFailure) throw new Error(`${gate}: the memory store holds its maxKeys`)
    return { ok: false, failure: 'full', retryAfterMs: Math.ceil((table.keys.roomAt - now) / US_PER_MS) }
  }

  #seek({ name, policy, key }: BudgetOperation): Table {
    if (policy !== this.#lastPolicy) {
      const { algorithm } = policy
      this.#lastTable = this.#tableOf(name, algorithm, algorithmOf(policy).width, false)
      this.#lastPolicy = policy
    }
    const table = this.#lastTable as Table
    table.keys.seek(storedKey(name, key))
    return table
  }

  // Tables are made at first use, because a Worker may not draw random numbers while it starts.
  #tableOf(name: string, kind: string, width: number | undefined, byWall: boolean): Table {
    const kinds = this.#tables.get(name) ?? new Map<string, Table>()
    const known = kinds.get(kind)
    if (known) return known
    const { clock } = this
    const table = {
      keys: new KeyTable(width, this.maxKeys),
      now: () => Math.floor((byWall ? clock.wall() : clock.now()) * US_PER_MS + 0.5),
    }
    this.#tables.set(name, kinds.set(kind, table))
    return table
  }
}
