// Turns a ticket into a charge, and the store's answer into an entry.
//
// When it breaks: a full key table refuses newcomers as `server_busy`, and a shared store that is unavailable
// answers by its `onFailure`, a per-process limit by default.

import { type Policy, US_PER_MS } from '../algorithms/algorithm.js'
import type { Verdict } from '../algorithms/decide.js'
import type { GateCounters } from '../core/counters.js'
import type { Batch, Budget, Entry, MaybePromise, Preview, Ticket } from '../core/gate.js'
import { keyOf } from '../core/keys.js'
import { andThen, isPromise } from '../core/maybe-promise.js'
import { NEVER_FITS } from '../core/refusal.js'
import { costOf } from '../core/ticket.js'
import type { MeteredPermit } from '../metered/metered-permit.js'
import type { GateBinding } from '../stores/binding.js'
import type { Charge } from '../stores/operation.js'
import { refusalFor } from '../stores/refusal.js'
import type { StoreAnswer } from '../stores/store.js'
import { budgetOf, RatePermit, Reservation } from './rate-permit.js'

const UNLIMITED: StoreAnswer<Verdict> = { ok: false, failure: 'open' }

/** Whether a store can take the charge as it is. */
export function isOrdinary({ policy, cost }: Charge): boolean {
  return cost <= policy.burst && policy.burst > 0 && policy.burst < Infinity
}

/** How long a charge that the budget refused has to wait. 0 for any other answer. */
export function waitMsOf(answer: StoreAnswer<Verdict>): number {
  return answer.ok ? answer.result.retryAfterMs : 0
}

export class Meter {
  constructor(
    readonly binding: GateBinding,
    readonly counters: GateCounters,
    readonly policyFor: (ticket?: Ticket) => Policy,
  ) {}

  chargeFor(ticket: Ticket | undefined): Charge {
    const { name, storedName } = this.binding
    const key = keyOf(name, ticket)
    return {
      type: 'charge',
      name: storedName,
      key: key === undefined ? '' : key,
      policy: this.policyFor(ticket),
      cost: costOf(name, ticket?.reserve ?? ticket?.cost),
      checkOnly: false,
    }
  }

  enter(ticket?: Ticket): MaybePromise<Entry<MeteredPermit>> {
    const charge = this.chargeFor(ticket)
    const answer = this.ask(charge, ticket?.batch)
    return isPromise(answer) ? this.#later(charge, answer, ticket) : this.conclude(charge, answer, ticket)
  }

  check(ticket?: Ticket): MaybePromise<Preview> {
    const charge = { ...this.chargeFor(ticket), checkOnly: true }
    return andThen(this.ask(charge), (answer) => {
      const verdict = this.#verdictOf(charge, answer)
      const { budget, horizonMs } = new RatePermit(charge, verdict)
      return { ok: verdict.ok, retryAfterMs: verdict.retryAfterMs, budget, horizonMs }
    })
  }

  /** The budget, and how long a call that costs 1 would have to wait. */
  look(ticket: Ticket, onFailure?: 'reject'): MaybePromise<Budget & { retryAfterMs: number }> {
    const charge = { ...this.chargeFor(ticket), checkOnly: true, onFailure }
    return andThen(this.ask(charge), (answer) => {
      const verdict = this.#verdictOf(charge, answer)
      const seen = { ...budgetOf(charge, verdict), retryAfterMs: verdict.retryAfterMs }
      const isGuess = answer.ok ? answer.local : charge.policy.limit < Infinity
      return isGuess ? { ...seen, estimated: true } : seen
    })
  }

  ask(charge: Charge, batch?: Batch): MaybePromise<StoreAnswer<Verdict>> {
    return isOrdinary(charge) ? this.binding.store.run(charge, batch) : this.#askOutOfRange(charge)
  }

  /** Counts the answer and makes the entry. */
  conclude(charge: Charge, answer: StoreAnswer<Verdict>, ticket: Ticket | undefined): Entry<MeteredPermit> {
    const { counters } = this
    const objection = answer.ok ? undefined : refusalFor(answer)
    if (objection) return counters.refuse(ticket, objection)
    const verdict = this.#verdictOf(charge, answer)
    if (verdict.ok) {
      const Permit = ticket?.reserve === undefined ? RatePermit : Reservation
      if (answer.ok && answer.checkOnly) return new Permit(charge, verdict)
      counters.admitted++
      return answer.ok
        ? new Permit(charge, verdict, this.binding.store, answer.local)
        : new Permit(charge, verdict)
    }
    const { retryAfterMs } = verdict
    const budget = budgetOf(charge, verdict)
    if (retryAfterMs < Infinity)
      return counters.refuse(ticket, { reason: 'rate_limited', retryAfterMs, budget })
    return counters.refuse(ticket, { reason: 'rate_limited', detail: NEVER_FITS, never: true, budget })
  }

  // Apart from `enter`, where a closure would cost every synchronous call an allocation.
  #later(
    charge: Charge,
    asking: Promise<StoreAnswer<Verdict>>,
    ticket?: Ticket,
  ): Promise<Entry<MeteredPermit>> {
    return asking.then((answer) => this.conclude(charge, answer, ticket))
  }

  /** For a limit of 0 or `Infinity`, or a cost that can never fit. */
  #askOutOfRange(charge: Charge): MaybePromise<StoreAnswer<Verdict>> {
    const { burst } = charge.policy
    if (burst === Infinity) return UNLIMITED
    return andThen(burst === 0 ? undefined : this.binding.store.run({ ...charge, cost: 0 }), (answer) => {
      const seen = this.#verdictOf(charge, answer?.ok ? answer : { ok: false, failure: 'closed' })
      return { ok: true, result: { ...seen, ok: false, retryAfterMs: Infinity }, local: false }
    })
  }

  /** Where the store gave no figures, the budget reads as full or as spent. */
  #verdictOf({ policy }: Charge, answer: StoreAnswer<Verdict>): Verdict {
    if (answer.ok) return answer.result
    const ok = answer.failure === 'open'
    const waitMs = answer.failure === 'full' ? answer.retryAfterMs : 0
    const at = this.binding.clock.wall() * US_PER_MS
    return { ok, at, remaining: ok ? policy.burst : 0, resetMs: waitMs, retryAfterMs: waitMs }
  }
}
