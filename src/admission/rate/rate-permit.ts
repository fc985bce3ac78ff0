// The permit of a rate. A rate counts attempts, so however the call ends the charge stands, unless it is settled.
// A `reserve` is settled by the release, at what was spent.

import { US_PER_MS } from '../algorithms/algorithm.js'
import type { Verdict } from '../algorithms/decide.js'
import { windowAround } from '../algorithms/window.js'
import { checkSettledCost } from '../core/counters.js'
import type { Budget, MaybePromise } from '../core/gate.js'
import { andThen } from '../core/maybe-promise.js'
import type { MeteredPermit } from '../metered/metered-permit.js'
import type { GateBinding } from '../stores/binding.js'
import type { Charge } from '../stores/operation.js'

type Store = GateBinding['store']

export function budgetOf({ policy }: Charge, { remaining, resetMs }: Verdict): Budget {
  return { limit: policy.limit, windowMs: policy.windowMs, remaining, resetMs }
}

export class RatePermit implements MeteredPermit {
  readonly ok = true
  budget: Budget
  readonly #charge: Charge
  readonly #verdict: Verdict
  readonly #isLocal: boolean
  #store: Store | undefined
  #charged: number

  /** Without a store, nothing was charged and there is nothing to settle. */
  constructor(charge: Charge, verdict: Verdict, store?: Store, isLocal = false) {
    this.budget = budgetOf(charge, verdict)
    this.#charge = charge
    this.#verdict = verdict
    this.#store = store
    this.#isLocal = isLocal
    this.#charged = charge.cost
  }

  get horizonMs(): number {
    const { policy } = this.#charge
    const { at } = this.#verdict
    const { limit, windowMs, remaining, resetMs } = this.budget
    if (policy.algorithm === 'sliding-log') return resetMs
    if (policy.algorithm !== 'gcra') return (windowAround(policy, at)[1] - at) / US_PER_MS
    // With a token left, spending what remains takes at least as long as the next one takes to come.
    return remaining > 0
      ? (remaining * windowMs) / limit
      : Math.max(1, Math.floor(resetMs - ((policy.burst - 1) * windowMs) / limit))
  }

  settle(actualCost: number): MaybePromise<void> {
    checkSettledCost(actualCost)
    const correcting = this.correct(actualCost)
    this.#store = undefined
    return correcting
  }

  release(): MaybePromise<void> {}

  [Symbol.dispose](): void {
    this.release()
  }

  protected correct(actualCost: number): MaybePromise<void> {
    const cost = this.#charged
    if (!this.#store || actualCost === cost) return
    this.#charged = actualCost
    const { name, key, policy } = this.#charge
    const { at, generation } = this.#verdict
    const ahead = actualCost < cost ? this.#debtAhead() : 0
    const correction = { receipt: { at, cost: ahead + cost, generation }, actualCost: ahead + actualCost }
    const settling = this.#store.run({
      type: 'settle',
      name,
      key,
      policy,
      ...correction,
      local: this.#isLocal,
    })
    return andThen(settling, (answer) => {
      if (answer.ok) this.budget = budgetOf(this.#charge, answer.result)
      else console.error(`gate "${name}": the store did not confirm a settlement of ${actualCost - cost}`)
    })
  }

  /** A bucket refills oldest debt first, so time gives none of this charge back until it has repaid this. */
  #debtAhead(): number {
    const { policy, cost } = this.#charge
    if (policy.algorithm !== 'gcra') return 0
    return Math.max(0, Math.floor((this.#verdict.resetMs * policy.limit) / policy.windowMs - cost))
  }
}

export class Reservation extends RatePermit {
  readonly reserved: number
  #spent = 0

  constructor(charge: Charge, verdict: Verdict, store?: Store, isLocal?: boolean) {
    super(charge, verdict, store, isLocal)
    this.reserved = charge.cost
  }

  spend(units: number): void {
    checkSettledCost(units)
    this.#spent += units
  }

  override release(): MaybePromise<void> {
    return this.correct(this.#spent)
  }
}
