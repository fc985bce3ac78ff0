// A batch as the script reads it: little-endian doubles, which are its serial, the last instant at which it may
// run, and its steps. A step is about one key:
//
//   charge | look | check | chargeIfClear, cost
//   settle, actualCost, chargedAt, charged
//   reset, 0
//   acquire | renew | release, max, maxPerKey, leaseMs      the lease is the script's next argument
//
// Two marks may come before a step:
//
//   together                                             charges that stand or fall together begin here
//   policy, algorithm, limit, burst, windowMs, n, edges  in force until the next such mark

import type { Policy, Receipt } from '../../algorithms/algorithm.js'
import type { Account, Charge, Lease, Pool } from '../store.js'
import { budgetKey, leaseMember, poolKey } from './key-names.js'

/** Those up to `settle` read a budget. */
export const KIND = {
  charge: 1,
  look: 2,
  check: 3,
  chargeIfClear: 4,
  settle: 5,
  reset: 6,
  acquire: 7,
  renew: 8,
  release: 9,
  together: 10,
  policy: 0,
} as const

export const ALGORITHM = {
  gcra: 1,
  'fixed-window': 2,
  calendar: 2,
  'sliding-counter': 3,
  'sliding-log': 4,
} as const

/** The first number of a step's reply, where it is not a wait. */
export const CODE = { badKey: -1, no: 0, yes: 1, keyFull: 2 } as const

export interface Step {
  /** Without the prefix. */
  readonly key: string
  readonly policy: Policy | undefined
  readonly numbers: readonly number[]
  readonly member?: string
}

export function chargeStep(charge: Charge, kind: number = charge.look ? KIND.look : KIND.charge): Step {
  return { key: budgetKey(charge), policy: charge.policy, numbers: [kind, charge.cost] }
}

/** A check of every budget, and then the charges, which are made only if no check failed. */
export function jointSteps(charges: readonly Charge[]): Step[] {
  return [
    ...charges.map((charge) => chargeStep(charge, KIND.check)),
    ...charges.map((charge) => chargeStep(charge, charge.look ? KIND.look : KIND.chargeIfClear)),
  ]
}

export function settleStep(account: Account, { at, cost }: Receipt, actualCost: number): Step {
  return {
    key: budgetKey(account),
    policy: account.policy,
    numbers: [KIND.settle, actualCost, at, cost],
  }
}

export function resetStep(account: Account): Step {
  return { key: budgetKey(account), policy: undefined, numbers: [KIND.reset, 0] }
}

export function leaseStep(kind: 'acquire' | 'renew' | 'release', pool: Pool, lease: Lease): Step {
  const numbers = [KIND[kind], pool.max, pool.maxPerKey, pool.leaseMs]
  return { key: poolKey(pool.name), policy: undefined, numbers, member: leaseMember(lease) }
}

export function encode(
  serial: number,
  notAfterUs: number,
  batch: readonly { readonly steps: readonly Step[] }[],
): [packed: Buffer, ...members: string[]] {
  const numbers = [serial, notAfterUs]
  const members: string[] = []
  let inForce: Policy | undefined
  for (const { steps } of batch) {
    if (steps.length > 1) numbers.push(KIND.together)
    for (const step of steps) {
      if (step.policy && step.policy !== inForce) {
        inForce = step.policy
        const { algorithm, limit, burst, windowMs, edgesMs = [] } = inForce
        numbers.push(KIND.policy, ALGORITHM[algorithm], limit, burst, windowMs, edgesMs.length, ...edgesMs)
      }
      for (const number of step.numbers) numbers.push(number)
      if (step.member !== undefined) members.push(step.member)
    }
  }
  const packed = Buffer.allocUnsafe(8 * numbers.length)
  for (let index = 0; index < numbers.length; index++)
    packed.writeDoubleLE(numbers[index] as number, 8 * index)
  return [packed, ...members]
}

export function decode(reply: Buffer): number[] {
  const numbers: number[] = []
  for (let offset = 0; offset < reply.length; offset += 8) numbers.push(reply.readDoubleLE(offset))
  return numbers
}
