// Turns a ticket into a permit or a refusal.
//
// When it breaks: while the store is unavailable, calls are refused, unless the store's `onFailure` says otherwise.
// With `local` this process decides from books of its own, and with `open` it admits everyone, as it does for a
// plan with no limit. What it admits is added to the store afterwards.

import type { GateCounters } from '../core/counters.js'
import type { Batch, Entry, MaybePromise, Ticket } from '../core/gate.js'
import { andThen, isPromise } from '../core/maybe-promise.js'
import { ON_WORKERS } from '../core/runtime.js'
import { memoryStore } from '../stores/memory/memory-store.js'
import { refusalFor } from '../stores/refusal.js'
import type { NotUpdated, StoreAnswer } from '../stores/store.js'
import { type Hooks, NO_HOOKS } from './hooks.js'
import { type Books, Journal, type Write } from './journal.js'
import { amountsOf, type Claim, type Decision, decide } from './ledger/decision.js'
import { Ledger } from './ledger/ledger.js'
import { LedgerStore } from './ledger-store.js'
import { Permit } from './permit.js'
import type { Terms } from './terms.js'
import type { QuotaPermit } from './types.js'

/** Within the 30 seconds for which `waitUntil` keeps a request going. */
const RETRY_ON_WORKERS_MS = 20_000

/** What a call asks for, and of which ledger. */
export interface Call {
  readonly key: string | undefined
  readonly claim: Claim
  readonly terms: Terms
  readonly onlyLooks?: boolean
}

type Entered = MaybePromise<Entry<QuotaPermit>>
/** With the call's journal in this process's own books, if it has one. */
type Guess = [Decision, local?: Journal | undefined]

const isRefused = ({ refusal }: Decision): boolean => refusal !== undefined
const booksOn = (ledgers: LedgerStore, hooks: Hooks): Books => ({ ledgers, hooks, journals: new Map() })

export class Admissions {
  readonly #books: Books
  readonly #counters: GateCounters
  #localBooks: Books | undefined

  constructor(ledgers: LedgerStore, hooks: Hooks, counters: GateCounters) {
    this.#books = booksOn(ledgers, hooks)
    this.#counters = counters
  }

  enter(call: Call, ticket: Ticket | undefined): Entered {
    const { claim, terms } = call
    return ask(this.#books, call, ticket?.batch, (answer, asked): Entered => {
      const [decision, local] = answer.ok ? [answer.result] : this.#guess(call, answer)
      if (decision.refusal) return this.#counters.refuse(ticket, decision.refusal)
      if (answer.ok && answer.checkOnly) return new Permit(claim, decision, [])
      this.#counters.admitted++
      if (answer.ok || !terms.isShared) return new Permit(claim, decision, answer.ok && asked ? [asked] : [])

      // A call whose reply was lost stays in the journal that asked, so that it is never in the store twice.
      const ledger = this.#blankLedger(terms)
      const journal = asked ?? journalFor(this.#books, call, ledger, ({ toMs }) => ledger.nowMs < toMs)
      journal.record(amountsOf(claim, decision.units))
      journal.saveSoon()
      const permit = new Permit(claim, decision, local ? [journal, local] : [journal])
      // On Workers nothing else would wait for it.
      return ON_WORKERS && !claim.hasLayer ? andThen(journal.retrying, () => permit) : permit
    }) as Entered
  }

  /** What `enter` would decide. */
  look(asked: Call): MaybePromise<Decision> {
    const call = { ...asked, onlyLooks: true }
    return ask(this.#books, call, undefined, (answer): Decision => {
      if (answer.ok) return answer.result
      const [guess] = this.#guess(call, answer)
      return { ...guess, budget: { ...guess.budget, estimated: true } }
    })
  }

  /** Where the store gave no figures, this process's own books decide, or else the allowance is full or spent. */
  #guess(call: Call, failure: NotUpdated): Guess {
    const { claim, terms } = call
    if (failure.failure === 'open' && failure.local) {
      const { store, name } = this.#books.ledgers
      this.#localBooks ??= booksOn(new LedgerStore(memoryStore({ clock: store.clock }), name), NO_HOOKS)
      const localCall = { ...call, terms: { ...terms, isShared: false, thresholds: [] } }
      return ask(this.#localBooks, localCall, undefined, (answer, journal): Guess => {
        return answer.ok ? [answer.result, journal] : this.#guess(call, answer)
      }) as Guess
    }
    const decision = decide(this.#blankLedger(terms), claim, true)
    // Nothing can be overspent without a limit. Only history is worth turning a caller away from full memory for.
    const isFree = terms.limit === Infinity && (failure.failure !== 'full' || !terms.keepPeriods)
    const refusal = claim.units === Infinity ? decision.refusal : isFree ? undefined : refusalFor(failure)
    const budget = refusal ? { ...decision.budget, remaining: 0 } : decision.budget
    return [{ ...decision, units: claim.units, refusal, budget }]
  }

  #blankLedger(terms: Terms): Ledger {
    return new Ledger(undefined, terms, this.#books.ledgers.store.clock.wall())
  }
}

/** Asks the store to admit a call. `conclude` runs in the same tick as its journal is told, and so may add a hold. */
function ask<T>(
  books: Books,
  call: Call,
  batch: Batch | undefined,
  conclude: (answer: StoreAnswer<Decision>, journal: Journal | undefined) => T,
): MaybePromise<T> {
  const { key, claim, terms, onlyLooks = false } = call
  let journal: Journal | undefined
  let write: Write | undefined

  function tell(fate: 'saved' | 'dropped' | 'unknown'): void {
    if (write) journal?.answered(write, fate)
    write = undefined
  }
  function step(ledger: Ledger, onlyChecks: boolean): Decision {
    tell('dropped')
    const checkOnly = onlyChecks || onlyLooks
    const decision = decide(ledger, claim, checkOnly)
    const admits = !decision.refusal && !checkOnly
    journal = admits ? journalFor(books, call, ledger, (open) => open.canAdmit(ledger)) : undefined
    if (decision.units > 0) write = journal?.admit(ledger, amountsOf(claim, decision.units))
    return decision
  }
  function answered(answer: StoreAnswer<Decision>): T {
    if (answer.ok) tell(answer.checkOnly ? 'dropped' : 'saved')
    else tell(terms.isShared ? 'unknown' : 'dropped')
    return conclude(answer, journal)
  }
  function failed(error: unknown): never {
    tell('unknown')
    throw error
  }

  const answer = books.ledgers.run(key, terms, step, { batch, refuses: isRefused })
  return isPromise(answer) ? answer.then(answered, failed) : answered(answer)
}

/** A key's calls share a journal, except on Workers, where a request that dies takes its timers and replies with it. */
function journalFor(books: Books, call: Call, ledger: Ledger, fits: (open: Journal) => boolean): Journal {
  const { key, claim, terms } = call
  const open = ON_WORKERS ? undefined : books.journals.get(key)
  if (open && fits(open)) {
    open.terms = terms
    return open
  }
  const forMs = !ON_WORKERS ? Infinity : claim.hasLayer ? RETRY_ON_WORKERS_MS : 0
  return new Journal(books, key, ledger, terms.retryForMs ?? forMs)
}
