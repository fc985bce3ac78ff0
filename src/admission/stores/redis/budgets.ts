// Rates, decided by the script in one round trip.
//
// A refund gives nothing for a charge made before the key's last reset, which the script tells by their times.
// That costs a charge nothing. Only the steps of one call share an instant, so only there does a charge need the
// reset's generation, and the call was this process's own.

import type { Receipt } from '../../algorithms/algorithm.js'
import type { Verdict } from '../../algorithms/decide.js'
import type { BudgetDriver, BudgetKey, Charge, StoreCall } from '../driver.js'
import { keyPrefix } from '../updates/key-names.js'
import { CrossSlotError, type Pipeline } from './pipeline.js'
import { RefusalCache, verdictAt } from './refusal-cache.js'
import { KIND, type Reply, Step } from './steps.js'

const budgetKey = ({ policy, key }: BudgetKey): string => `${keyPrefix(policy.name, key)}:${policy.algorithm}`

/** Holds a budget's last reset. It is a key of its own, so that a release that knows no resets is unharmed. */
const resetKey = (budget: BudgetKey): string => `${budgetKey(budget)}.reset`

function chargeStep(charge: Charge, kind: number): Step {
  return new Step(
    budgetKey(charge),
    charge.policy,
    charge.checkOnly && kind !== KIND.check ? KIND.checkOnly : kind,
    charge.cost,
  )
}

export class RedisBudgets implements BudgetDriver {
  readonly decideAll?: (charges: readonly Charge[], call: StoreCall) => Promise<Verdict[] | undefined>
  readonly #pipeline: Pipeline
  readonly #refusals: RefusalCache
  /** The generations of the keys that this process reset at one instant, the latest at which it reset any. */
  readonly #generations = new Map<string, number>()
  #resetAt = -1

  constructor(pipeline: Pipeline) {
    this.#pipeline = pipeline
    this.#refusals = new RefusalCache(pipeline.clock)
    if (!pipeline.connection.client.addressOf)
      this.decideAll = (charges, call) => this.#decideAll(charges, call)
  }

  cached(charges: readonly Charge[]): Verdict[] | undefined {
    return this.#refusals.get(charges)
  }

  decide(charge: Charge, call: StoreCall): Promise<Verdict> {
    const read = (reply: Reply, index: number): Verdict =>
      this.#verdict(charge, reply.numbers[index] === 0, reply, index)
    return this.#pipeline.ask(call, read, chargeStep(charge, KIND.charge))
  }

  /** Drops a cached refusal twice, because one that is on its way now is cached in between. */
  settle(budget: BudgetKey, receipt: Receipt, actualCost: number, call: StoreCall): Promise<Verdict> {
    this.#refusals.delete(budget)
    const read = (reply: Reply, index: number): Verdict => {
      this.#refusals.delete(budget)
      return verdictAt(reply, index + 3)
    }
    const check = new Step(resetKey(budget), undefined, KIND.checkReset, receipt.at, receipt.generation ?? 0)
    const settle = new Step(
      budgetKey(budget),
      budget.policy,
      KIND.settle,
      actualCost,
      receipt.at,
      receipt.cost,
    )
    return this.#pipeline.ask(call, read, check, settle)
  }

  reset(budget: BudgetKey, call: StoreCall): Promise<void> {
    this.#refusals.delete(budget)
    const read = ({ numbers }: Reply, index: number): void => {
      this.#refusals.delete(budget)
      if (numbers[0] !== this.#resetAt) this.#generations.clear()
      this.#resetAt = numbers[0] as number
      this.#generations.set(budgetKey(budget), numbers[index + 3] as number)
    }
    const mark = new Step(resetKey(budget), undefined, KIND.markReset, 0)
    return this.#pipeline.ask(call, read, new Step(budgetKey(budget), undefined, KIND.reset, 0), mark)
  }

  /** A check of every budget, and then the charges, which are made only if no check failed. */
  #decideAll(charges: readonly Charge[], call: StoreCall): Promise<Verdict[] | undefined> {
    const read = (reply: Reply, checks: number): Verdict[] => {
      const first = checks + 3 * charges.length
      const charged = charges.every((_, i) => reply.numbers[first + 3 * i] === 0)
      return charges.map((charge, i) => this.#verdict(charge, charged, reply, first + 3 * i))
    }
    const stepsOf = (kind: number): Step[] => charges.map((charge) => chargeStep(charge, kind))
    return this.#pipeline
      .ask(call, read, ...stepsOf(KIND.check), ...stepsOf(KIND.chargeIfClear))
      .catch((error) => (error instanceof CrossSlotError ? undefined : Promise.reject(error)))
  }

  #verdict(charge: Charge, charged: boolean, reply: Reply, index: number): Verdict {
    if (charged) this.#refusals.delete(charge)
    else this.#refusals.set(charge, reply, index)
    const verdict = verdictAt(reply, index)
    const generation = verdict.at === this.#resetAt && this.#generations.get(budgetKey(charge))
    return generation ? { ...verdict, generation } : verdict
  }
}
