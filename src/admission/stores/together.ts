// Makes the operations of one call's gates all or none, in one step where the store can.
//
// Where it cannot, all are checked, and then rates are charged from the shortest window up and the rest made at once.
// If a race is lost after the check, the layer refunds what was made. Rates with one other gate behind them need no
// check: they count attempts, and the other is asked only once they have agreed.

import type { Verdict } from '../algorithms/decide.js'
import type { MaybePromise } from '../core/gate.js'
import {
  answerOf,
  type Charge,
  type LeaseOperation,
  type Operation,
  type StoreAnswer,
  type Updated,
} from './operation.js'

export interface Runner {
  one(operation: Operation): MaybePromise<StoreAnswer>
  /** In one step. Undefined, with none made, if the store cannot. */
  all(operations: readonly Operation[]): MaybePromise<StoreAnswer[] | undefined>
}

export const isNo = (answer: StoreAnswer): boolean =>
  answer.ok ? answer.refused === true : answer.failure !== 'open'

export function unmade<A extends StoreAnswer>(answer: A): A {
  return answer.ok ? { ...answer, checkOnly: true } : answer
}

/** The answers to charges that were decided in one step. */
export function verdictsOn(charges: readonly Operation[], verdicts: Verdict[]): Updated<unknown>[] {
  const answers = verdicts.map((verdict, index) => answerOf(charges[index] as Charge, verdict))
  return answers.some(isNo) ? answers.map(unmade) : answers
}

/** The operation that gives the same yes or no, and changes nothing. */
export function checking(operation: Operation): Operation {
  if (operation.type === 'charge' || operation.type === 'update') return { ...operation, checkOnly: true }
  const { pool, lease } = operation as LeaseOperation
  const room = { ...pool, max: pool.max - lease.cost, maxPerKey: pool.maxPerKey - lease.cost }
  return { ...operation, pool: room, lease: { ...lease, cost: 0 } } as Operation
}

export async function together(runner: Runner, operations: readonly Operation[]): Promise<StoreAnswer[]> {
  if (operations.length === 1) return [await runner.one(operations[0] as Operation)]
  const joined = await runner.all(operations)
  if (joined) return joined

  const answers = new Map<Operation, StoreAnswer>()
  const isRefused = (): boolean => [...answers.values()].some(isNo)
  const make = async (each: Operation) => answers.set(each, await runner.one(each))
  const check = async (each: Operation) => answers.set(each, unmade(await runner.one(checking(each))))
  const charges = operations.filter((each): each is Charge => each.type === 'charge')
  const others = operations.filter(({ type }) => type !== 'charge')

  if (others.length !== 1) await Promise.all(operations.map(check))
  if (!others.length) {
    for (const charge of charges.sort((a, b) => a.policy.windowMs - b.policy.windowMs))
      if (!isRefused()) await make(charge)
  } else if (charges.length && !isRefused()) {
    for (const [index, answer] of (await together(runner, charges)).entries())
      answers.set(charges[index] as Charge, answer)
  }
  await Promise.all(isRefused() ? others.filter((each) => !answers.has(each)).map(check) : others.map(make))
  return operations.map((each) => answers.get(each) as StoreAnswer)
}
