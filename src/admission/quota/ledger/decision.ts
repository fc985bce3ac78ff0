// Whether a call fits a ledger, and what its caller is told.

import { plus } from '../../algorithms/algorithm.js'
import type { Budget } from '../../core/gate.js'
import { NEVER_FITS, type RefusalFields } from '../../core/refusal.js'
import type { Amounts } from './format.js'
import { Ledger } from './ledger.js'
import { balanceOf } from './period.js'

/** A hold may end at any moment, so a caller who is kept out by holds is asked to try again soon. */
const HELD_WAIT_MS = 2000

/** What a ticket asks for. */
export interface Claim {
  readonly units: number
  /** A `cost` must fit whole. A `reserve` takes what is left, and is not a price. */
  readonly isReserve: boolean
  /** Held until the permit ends, and not used at once. */
  readonly isHold: boolean
  /** A layer will end the permit. */
  readonly hasLayer: boolean
}

export function amountsOf({ isHold }: Claim, units: number): Amounts {
  return isHold ? { held: units, used: 0 } : { held: 0, used: units }
}

export interface Decision {
  /** Undefined if the call fits. */
  readonly refusal: RefusalFields | undefined
  /** What it is given. */
  readonly units: number
  /** The time left of the period. */
  readonly leftMs: number
  /** With the call charged, if it fits. */
  readonly budget: Budget
}

/** What is left, after `taken` more units. */
export function budgetOf(ledger: Ledger, taken = 0): Budget {
  const { limit, granted, used, fromMs, toMs } = ledger.current
  const reserved = ledger.reservedIn(ledger.current) + taken
  return {
    limit: (limit ?? Infinity) + granted,
    windowMs: toMs - fromMs,
    remaining: Math.max(0, Math.floor(plus(balanceOf(ledger.current), -reserved))),
    resetMs: used + reserved > 0 ? Math.ceil(toMs - ledger.nowMs) : 0,
  }
}

/** What a claim gets out of `free` units, or undefined. A reserve of whole units gets whole units. */
function share({ units, isReserve }: Claim, free: number): number | undefined {
  if (units <= free && units < Infinity) return units
  const left = Number.isInteger(units) ? Math.floor(free) : free
  return isReserve && left > 0 ? left : undefined
}

function shareOf({ current }: Ledger, claim: Claim, reserved: number): number | undefined {
  if (current.limit === 0 && current.granted === 0) return undefined
  return share(claim, plus(balanceOf(current), -reserved))
}

export function decide(ledger: Ledger, claim: Claim, checkOnly: boolean): Decision {
  const { current, nowMs } = ledger
  const units = shareOf(ledger, claim, ledger.reservedIn(current))
  const leftMs = Math.ceil(current.toMs - nowMs)
  const budget = budgetOf(ledger, checkOnly ? 0 : units)
  const refusal = units === undefined ? refusalOf(ledger, claim, budget, leftMs) : undefined
  return { refusal, units: units ?? 0, leftMs, budget }
}

function refusalOf(ledger: Ledger, claim: Claim, budget: Budget, leftMs: number): RefusalFields {
  const { value, terms, current } = ledger
  const reason = 'quota_exceeded'
  if (shareOf(ledger, claim, 0) !== undefined) {
    const detail =
      'Requests that are still running hold the rest of the allowance. Try again when one has ended.'
    return { reason, budget, cause: 'held', detail, retryAfterMs: Math.min(HELD_WAIT_MS, leftMs) }
  }
  const detail =
    budget.remaining > 0 ? `This needs ${claim.units}, and only ${budget.remaining} is left.` : undefined
  const fitsPlan = terms.limit > 0 && share(claim, terms.limit) !== undefined
  if (fitsPlan || shareOf(new Ledger(value, terms, current.toMs), claim, 0) !== undefined)
    return { reason, budget, detail, retryAfterMs: leftMs }
  const isPrepaid = terms.limit === 0 && claim.units < Infinity
  return {
    reason,
    budget,
    never: true,
    detail: isPrepaid ? (detail ?? 'There is no credit left.') : NEVER_FITS,
  }
}
