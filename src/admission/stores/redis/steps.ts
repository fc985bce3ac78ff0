// Operations as the script reads them. A step is a JSON array about one key:
//
//   [charge | look, size, policy, cost]
//   [settle, 1, policy, chargedAt, charged, actual]
//   [reset, 1]
//   [acquire | renew | release, 1, lease, max, maxPerKey, leaseMs]
//
// `size` is how many steps stand or fall together. `policy` is an index, so a batch spells each policy once.

import type { Policy, Receipt } from '../../algorithms/algorithm.js'
import type { Account, Charge, Lease, Pool } from '../store.js'
import { budgetKey, leaseMember, poolKey } from './key-names.js'

export interface Step {
  /** Without the prefix. */
  readonly key: string
  readonly kind: 'charge' | 'look' | 'settle' | 'reset' | 'acquire' | 'renew' | 'release'
  readonly policy: Policy | undefined
  /** The rest of the array, as JSON with a comma in front. */
  readonly rest: string
}

export function chargeStep(charge: Charge): Step {
  const { policy, look, cost } = charge
  return { key: budgetKey(charge), kind: look ? 'look' : 'charge', policy, rest: `,${cost}` }
}

export function settleStep(account: Account, { at, cost }: Receipt, actualCost: number): Step {
  const rest = `,${at},${cost},${actualCost}`
  return { key: budgetKey(account), kind: 'settle', policy: account.policy, rest }
}

export function resetStep(account: Account): Step {
  return { key: budgetKey(account), kind: 'reset', policy: undefined, rest: '' }
}

export function leaseStep(kind: 'acquire' | 'renew' | 'release', pool: Pool, lease: Lease): Step {
  const bounds = [pool.max, pool.maxPerKey].map((bound) => Math.min(bound, Number.MAX_SAFE_INTEGER))
  const rest = `,"${leaseMember(lease)}",${bounds.join()},${pool.leaseMs}`
  return { key: poolKey(pool.name), kind, policy: undefined, rest }
}

function spell({ algorithm, limit, burst, windowMs, edgesMs }: Policy): string {
  return `["${algorithm}",${limit},${burst},${windowMs}${edgesMs ? `,[${edgesMs.join()}]` : ''}]`
}

/** The script's last argument. */
export function encode(operations: readonly { readonly steps: readonly Step[] }[]): string {
  const policies: Policy[] = []
  let json = ''
  for (const { steps } of operations) {
    for (const { kind, policy, rest } of steps) {
      const index = policy ? `,${policies.indexOf(policy) + 1 || policies.push(policy)}` : ''
      json += `,["${kind}",${steps.length}${index}${rest}]`
    }
  }
  return `[[${policies.map(spell).join()}]${json}]`
}
