// A batch as the script reads it: one flat JSON array of its serial, the last instant at which it may run, and
// its steps. A step is about one key:
//
//   charge | look | check | chargeIfClear, cost
//   settle, actualCost, chargedAt, charged
//   reset
//   acquire | renew | release, lease, max, maxPerKey, leaseMs
//
// Two marks may come before a step:
//
//   together                                           charges that stand or fall together begin here
//   policy, algorithm, limit, burst, windowMs, edges   in force until the next such mark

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
  readonly json: string
}

export function chargeStep(charge: Charge, kind: number = charge.look ? KIND.look : KIND.charge): Step {
  return { key: budgetKey(charge), policy: charge.policy, json: `${kind},${charge.cost}` }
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
    json: `${KIND.settle},${actualCost},${at},${cost}`,
  }
}

export function resetStep(account: Account): Step {
  return { key: budgetKey(account), policy: undefined, json: `${KIND.reset}` }
}

export function leaseStep(kind: 'acquire' | 'renew' | 'release', pool: Pool, lease: Lease): Step {
  const bounds = [pool.max, pool.maxPerKey].map((bound) => Math.min(bound, Number.MAX_SAFE_INTEGER))
  const json = `${KIND[kind]},"${leaseMember(lease)}",${bounds.join()},${pool.leaseMs}`
  return { key: poolKey(pool.name), policy: undefined, json }
}

function mark({ algorithm, limit, burst, windowMs, edgesMs }: Policy): string {
  return `,${KIND.policy},${ALGORITHM[algorithm]},${limit},${burst},${windowMs},${edgesMs ? `[${edgesMs.join()}]` : false}`
}

export function encode(
  serial: number,
  notAfterUs: number,
  batch: readonly { readonly steps: readonly Step[] }[],
): string {
  let json = `[${serial},${notAfterUs}`
  let inForce: Policy | undefined
  for (const { steps } of batch) {
    if (steps.length > 1) json += `,${KIND.together}`
    for (const step of steps) {
      if (step.policy && step.policy !== inForce) json += mark(step.policy)
      inForce = step.policy ?? inForce
      json += `,${step.json}`
    }
  }
  return `${json}]`
}
