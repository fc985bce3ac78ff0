// Carries operations out on a driver: natively where the driver can, and otherwise as plans.
// Their keys are already as the store keeps them. Whatever the driver throws is passed on.

import type { Clock } from '../core/clock.js'
import { type LeaseDriver, type StoreCall, type StoreDriver, StoreError } from './driver.js'
import { callFor } from './joint-call.js'
import {
  answerOf,
  type Charge,
  type Held,
  type LeaseOperation,
  type Operation,
  type Updated,
} from './operation.js'
import { checking, isNo, unmade, verdictsOn } from './together.js'
import { budgetPlan } from './updates/budgets.js'
import { Draft, placesOf } from './updates/draft.js'
import { leasePlan } from './updates/leases.js'
import { type Plan, updatePlan } from './updates/plan.js'
import { MOST_KEYS, Updater } from './updates/updater.js'

type Made = Updated<unknown>

export class Executor {
  readonly #updater: Updater
  /** Whether one step can change the values of different gates and callers. */
  readonly #spansKeys: boolean
  /** Whether all of a gate's leases are under one key of the gate's own. */
  readonly poolsLeases: boolean

  constructor(
    readonly driver: StoreDriver,
    clock: Clock,
  ) {
    this.#updater = new Updater(driver, clock)
    this.#spansKeys = driver.updateAll !== undefined && !driver.sharded
    this.poolsLeases = driver.leases !== undefined || !this.#spansKeys
  }

  /** Makes all or none. Resolves to undefined, with none made, if it turns out that one step cannot. */
  run(operations: readonly Operation[], given: StoreCall): Promise<Made[] | undefined> {
    const first = operations[0] as Operation
    const call = callFor(first, given)
    if (operations.length > 1) return this.#together(operations, call)
    const native = this.#native(first, call)
    if (native) return native.then((result) => [answerOf(first, result)])
    return this.#updater
      .run(this.#plan(first), call)
      .then(({ result, refused }) => [answerOf(first, result, refused)])
  }

  /** Whether `run` may be able to make these in one step. */
  canJoin(operations: readonly Operation[]): boolean {
    const { budgets, leases } = this.driver
    const charges = operations.filter(({ type }) => type === 'charge')
    if (!budgets || !charges.length)
      return this.#spansKeys && !(leases && operations.some((each) => 'lease' in each))
    const distinct = new Set(charges.map(({ name, key }) => `${name}\n${key}`))
    return budgets.decideAll !== undefined && distinct.size === operations.length
  }

  async #together(operations: readonly Operation[], call: StoreCall): Promise<Made[] | undefined> {
    const { budgets } = this.driver
    if (budgets && operations[0]?.type === 'charge') {
      const verdicts = await budgets.decideAll?.(operations as Charge[], call)
      return verdicts && verdictsOn(operations, verdicts)
    }
    const plans = operations.map((operation) => this.#plan(operation))
    const places = placesOf(plans)
    if (places.size > MOST_KEYS) return undefined

    const answersIn = (draft: Draft, plans: Plan[]): Made[] =>
      plans.map((plan, index) => {
        const { result, refused } = draft.run(plan)
        return answerOf(operations[index] as Operation, result, refused)
      })
    const change: Plan['change'] = (stored, nowMs) => {
      const draft = new Draft(places, [...stored], nowMs)
      const made = answersIn(draft, plans)
      if (!made.some(isNo)) return { result: made, writes: draft.writes }
      const checks = operations.map((operation) => this.#plan(checking(operation)))
      const checked = answersIn(new Draft(places, [...stored], nowMs), checks)
      // Two charges on one budget may each fit alone.
      const answers = made.map((answer, index) => (answer.refused ? answer : (checked[index] as Made)))
      return { result: answers.map(unmade), writes: [] }
    }
    return (await this.#updater.run({ keys: [...places.keys()], change }, call)).result as Made[]
  }

  #plan(operation: Operation): Plan {
    if (operation.type === 'update') return updatePlan(operation)
    return 'policy' in operation ? budgetPlan(operation) : leasePlan(operation, !this.#spansKeys)
  }

  #native(operation: Operation, call: StoreCall): Promise<unknown> | undefined {
    const { budgets, leases } = this.driver
    switch (operation.type) {
      case 'update':
        return undefined
      case 'charge':
        return budgets?.decide(operation, call)
      case 'settle':
        return budgets?.settle(operation, operation.receipt, operation.actualCost, call)
      case 'reset':
        return budgets?.reset(operation, call)
      case 'held':
      case 'clear':
        return leases && byListing(leases, operation, call)
      default:
        return leases?.[operation.type](operation.pool, operation.lease, call)
    }
  }
}

async function byListing(
  leases: LeaseDriver,
  { type, pool, lease }: LeaseOperation,
  call: StoreCall,
): Promise<Held> {
  if (!leases.list) throw new StoreError("the driver's leases have no list()", 'call')
  const all = await leases.list(pool, call)
  const own = all.filter(({ key }) => key === lease.key)
  if (type === 'clear') await Promise.all(own.map((each) => leases.release(pool, each, call)))
  const sum = (some: typeof all): number => some.reduce((slots, { cost }) => slots + cost, 0)
  return { all: sum(all), own: sum(own) }
}
