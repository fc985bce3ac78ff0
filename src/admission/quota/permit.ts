// A quota's permit. What it is charged is the settled figure if there is one, or else what it has spent, or else
// its price if the call was served. A hold keeps the rest of its units from other calls until it ends.

import { plus } from '../algorithms/algorithm.js'
import { checkSettledCost } from '../core/counters.js'
import { endingOf, isBillable } from '../core/ending.js'
import type { Budget, Ending, MaybePromise, Outcome } from '../core/gate.js'
import { all, andThen } from '../core/maybe-promise.js'
import { checker } from '../core/options.js'
import { ON_WORKERS } from '../core/runtime.js'
import type { Journal } from './journal.js'
import { amountsOf, type Claim, type Decision } from './ledger/decision.js'
import type { Amounts } from './ledger/format.js'
import { difference } from './ledger/postings.js'
import type { QuotaPermit } from './types.js'

export class Permit implements QuotaPermit {
  readonly ok = true
  budget: Budget
  readonly horizonMs: number
  readonly reserved: number
  readonly #claim: Claim
  /** One, as a rule. A call that this process admitted in an outage is also in its own books. */
  readonly #journals: readonly Journal[]
  #amounts: Amounts
  #spent = 0
  #isHolding: boolean
  #isSettled = false
  #isReleased = false
  #saving: MaybePromise<void> = undefined

  constructor(claim: Claim, { units, budget, leftMs }: Decision, journals: readonly Journal[]) {
    this.budget = budget
    this.horizonMs = leftMs
    this.reserved = units
    this.#claim = claim
    this.#journals = journals
    this.#amounts = amountsOf(claim, units)
    this.#isHolding = claim.isHold
    if (claim.isHold) for (const journal of journals) journal.addHold()
  }

  spend(units: number): void {
    if (!Number.isFinite(units) || units < 0)
      checker('spend').fail('the amount', units, 'a finite number from 0 up')
    if (this.#isSettled || units === 0) return
    const used = plus(this.#spent, units)
    this.#spent = used
    this.#moveTo({ held: this.#isHolding ? Math.max(0, plus(this.reserved, -used)) : 0, used })
    if (this.#isHolding) return
    for (const journal of this.#journals) {
      if (journal.terms.isShared) journal.saveSoon()
      else journal.save()
    }
  }

  settle(actualCost: number): MaybePromise<void> {
    checkSettledCost(actualCost)
    if (this.#isSettled) return
    this.#isSettled = true
    this.#end(actualCost)
    return this.#claim.hasLayer && !this.#isReleased ? this.#saving : this.#finished()
  }

  release(outcome?: Outcome, ending?: Ending): MaybePromise<void> {
    if (this.#isReleased) return
    this.#isReleased = true
    // Without a layer's word, a charge that was one final step stands.
    if (!this.#isSettled && (this.#isHolding || ending?.kind)) {
      const paysPrice = this.#spent === 0 && !this.#claim.isReserve && isBillable(endingOf(outcome, ending))
      this.#end(paysPrice ? this.reserved : this.#spent)
    }
    return this.#finished()
  }

  waive(): MaybePromise<void> {
    if (!this.#isSettled) this.#end(this.#spent)
    return this.#finished()
  }

  [Symbol.dispose](): void {
    void this.release('ignored')
  }

  #moveTo(amounts: Amounts): void {
    for (const journal of this.#journals) journal.record(difference(amounts, this.#amounts))
    this.#amounts = amounts
  }

  #end(used: number): void {
    const wasHolding = this.#isHolding
    if (!wasHolding && used === this.#amounts.used) return
    this.#isHolding = false
    this.#moveTo({ held: 0, used })
    const saves = this.#journals.map((journal) => (wasHolding ? journal.endHold() : journal.save()))
    this.#saving = andThen(all(saves), (budgets) => {
      this.budget = budgets[0] ?? budgets[1] ?? this.budget
    })
  }

  /** Workers ends whatever a request has not waited for, so there this includes the retries. */
  #finished(): MaybePromise<void> {
    return ON_WORKERS ? andThen(this.#saving, () => this.#journals[0]?.retrying) : this.#saving
  }
}
