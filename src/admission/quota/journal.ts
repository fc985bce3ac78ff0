// What this process holds and has used of one key's quota in one period, and how that reaches the store. A journal
// is two running totals, so a call costs the same however many holds are open, and an outage needs no more memory
// for being long or busy.
//
// Each write carries the totals as they stand when its step runs, so writes may be lost or repeated. Only what the
// store admits is not known here until it answers. So while an admission is unanswered, a write leaves that total
// as it finds it, and after a lost reply the next write waits until none is.
//
// When it breaks: it tries until `retryForMs` has passed or the process stops, and then reports what is missing.

import { plus } from '../algorithms/algorithm.js'
import { nothing } from '../core/abort.js'
import { track, unsavedWork } from '../core/background.js'
import type { Budget, MaybePromise } from '../core/gate.js'
import { isPromise } from '../core/maybe-promise.js'
import type { StoreAnswer } from '../stores/store.js'
import type { Hooks } from './hooks.js'
import { budgetOf } from './ledger/decision.js'
import type { Amounts, Posting } from './ledger/format.js'
import type { Ledger } from './ledger/ledger.js'
import { type Crossing, difference, NOTHING, netOf, post, sum } from './ledger/postings.js'
import type { LedgerStore } from './ledger-store.js'
import { type Retry, retry } from './retry.js'
import type { Terms } from './terms.js'

// One name for the whole process, however often gates are made. A Worker may not draw it while it starts.
let processName = ''
let serials = 0
/** The journals on shared stores that are open. */
const openIds = new Set<string>()

const hasClosed = (id: string): boolean => !openIds.has(id) && id.startsWith(processName)
const never = (): boolean => false

/** What the journals of one quota share. */
export interface Books {
  readonly ledgers: LedgerStore
  readonly hooks: Hooks
  /** Each key's latest journal, while it is open. */
  readonly journals: Map<string | undefined, Journal>
}

/** What one run of a step has put into a ledger. */
export interface Write {
  /** By the store's clock. */
  readonly atMs: number
  readonly posting: Posting
  readonly admits: Amounts
  readonly crossings: readonly Crossing[]
  /** What it left uncharged, since the ledger has forgotten whether that arrived. */
  readonly unsure: number
}

/** What is known after writes whose replies were lost. */
interface Doubt {
  readonly sinceMs: number
  /** The most that they can have left the posting having used. */
  readonly mostUsed: number
  /** What they charged for admissions, which no caller was told of. */
  readonly unanswered: number
}

export class Journal {
  terms: Terms
  /** The end of its period, as last seen. */
  toMs: number
  readonly #books: Books
  readonly #key: string | undefined
  readonly #retryForMs: number
  /** When its first charge was made, and not before a reset that it follows. */
  readonly #chargedAtMs: number
  #admitted = NOTHING
  #changed = NOTHING
  /** The latest posting that the store has confirmed. */
  #saved: Posting
  #doubt: Doubt | undefined
  #revision = 0
  /** The retries go on until this revision, or a later one, is saved. */
  #dueRevision = 0
  #holds = 0
  #admissionsInFlight = 0
  #savesInFlight = 0
  #isOpen = false
  #retry: Retry | undefined
  #cancelRenewal: (() => void) | undefined
  #announced: readonly number[] = []

  /** For the ledger's current period. It opens when it is first used, and again whenever it is used after closing. */
  constructor(books: Books, key: string | undefined, { terms, current, nowMs }: Ledger, retryForMs: number) {
    processName ||= `${crypto.randomUUID().slice(-12)}.`
    this.terms = terms
    this.toMs = current.toMs
    this.#books = books
    this.#key = key
    this.#retryForMs = retryForMs
    const fromMs = Math.max(Math.floor(nowMs), current.resetAtMs ?? 0)
    const journal = processName + ++serials
    this.#chargedAtMs = fromMs
    this.#saved = { journal, revision: 0, fromMs, admitted: NOTHING, changed: NOTHING, untilMs: 0 }
  }

  /** Resolves when what is being retried has been saved or reported. */
  get retrying(): Promise<void> | undefined {
    return this.#retry?.done
  }

  /** Whether a call that the ledger admits now can be added to this journal. */
  canAdmit(ledger: Ledger): boolean {
    const { fromMs, resetAtMs = 0 } = ledger.current
    return (
      this.#canWrite &&
      (this.#postingIn(ledger) ?? this.#saved).fromMs >= fromMs &&
      this.#chargedAtMs >= resetAtMs
    )
  }

  /** For the step that admits a call. `answered` must follow. */
  admit(ledger: Ledger, amounts: Amounts): Write {
    const write = this.#write(ledger, amounts)
    this.#admissionsInFlight++
    this.#openOrClose()
    return write
  }

  answered(admission: Write, fate: 'saved' | 'dropped' | 'unknown'): void {
    this.#admissionsInFlight--
    if (fate === 'saved') this.#confirm(admission)
    if (fate === 'unknown') this.#lose(admission)
    this.#openOrClose()
  }

  /** Notes a change, which the next write sends. A save must follow, unless a hold is open. */
  record(change: Amounts): void {
    if (change.held !== 0 || change.used !== 0) this.#changed = sum(this.#changed, change)
  }

  /** Open holds keep the journal open and its posting renewed. */
  addHold(): void {
    this.#holds++
    this.#openOrClose()
  }

  /** Saves, too. */
  endHold(): MaybePromise<Budget | undefined> {
    // Large totals of fractions are not exact, and would leave a sliver held after the last hold.
    const held = -this.#admitted.held
    if (--this.#holds === 0 && this.#changed.held !== held) this.#changed = { ...this.#changed, held }
    const saving = this.save()
    this.#openOrClose()
    return saving
  }

  /** Resolves after one try: to what is left, if the store said. A renewal or a retry is sent `always`. */
  save(always = false): MaybePromise<Budget | undefined> {
    if (!always && this.#changed === this.#saved.changed) return undefined
    let write: Write | undefined
    const step = (ledger: Ledger): Budget => {
      write = this.#canWrite ? this.#write(ledger, NOTHING) : undefined
      return budgetOf(ledger)
    }
    const conclude = (answer?: StoreAnswer<Budget>): Budget | undefined => {
      this.#savesInFlight--
      if (!write) this.saveSoon()
      else if (answer?.ok) this.#confirm(write)
      else this.#lose(write)
      this.#openOrClose()
      return write && answer?.ok ? answer.result : undefined
    }
    this.#savesInFlight++
    this.#openOrClose()
    const answer = this.#books.ledgers.run(this.#key, this.terms, step, { always, isSettlement: true })
    return isPromise(answer) ? track(answer.then(conclude, () => conclude())) : conclude(answer)
  }

  /** Saves in a moment, for a caller who cannot wait or knows the store to be unavailable. */
  saveSoon(): void {
    this.#dueRevision = this.#revision + 1
    this.#retry ??= retry(this.#books.ledgers.store.clock, this.#retryForMs, async (isLast) => {
      const retrying = this.#retry
      const isSaved = (await this.save(true)) !== undefined
      if (!isSaved && isLast && this.#retry === retrying) await this.giveUp()
      return isSaved
    })
    this.#openOrClose()
  }

  /** Reports what the store has not confirmed, and sends it no more. */
  giveUp(): Promise<void> {
    const { used } = difference(this.#changed, this.#saved.changed)
    const maybeSaved = this.#doubt !== undefined || this.#savesInFlight + this.#admissionsInFlight > 0
    const unanswered = this.#doubt?.unanswered ?? 0
    this.record({ held: 0, used: -used })
    const reports = Promise.all([this.#report(used, maybeSaved), this.#report(-unanswered, true)]).then(
      nothing,
    )
    this.#stopRetrying(reports)
    this.#openOrClose()
    return reports
  }

  get #canWrite(): boolean {
    return !this.#doubt || this.#admissionsInFlight === 0
  }

  #postingIn({ value }: Ledger): Posting | undefined {
    return value.postings?.find(({ journal }) => journal === this.#saved.journal)
  }

  #write(ledger: Ledger, admits: Amounts): Write {
    const { value, terms, nowMs } = ledger
    const found = this.#postingIn(ledger)
    const before = found ?? this.#saved
    const { fromMs, toMs, resetAtMs = 0 } = ledger.periodAt(before.fromMs)
    let posting: Posting = {
      journal: before.journal,
      revision: ++this.#revision,
      fromMs,
      admitted: sum(this.#admissionsInFlight > 0 ? before.admitted : this.#admitted, admits),
      changed: this.#changed,
      untilMs: Math.ceil(nowMs + terms.leaseMs),
    }
    // If the ledger has forgotten whether a charge arrived, it is taken to have.
    const doubt = this.#doubt
    const isForgotten = !found && doubt && doubt.sinceMs <= (value.forgottenToMs ?? 0)
    const unsure = isForgotten ? Math.max(0, plus(doubt.mostUsed, -netOf(before).used)) : 0
    let change = difference(netOf(posting), sum(netOf(before), { held: 0, used: unsure }))
    // A refund gives back only what was charged after a reset.
    if (this.#chargedAtMs < resetAtMs) {
      const charged = before.sinceReset?.[0] === resetAtMs ? before.sinceReset[1] : 0
      change = { held: change.held, used: Math.max(change.used, -charged) }
      posting = { ...posting, sinceReset: [resetAtMs, plus(charged, change.used)] }
    }
    const crossings = post(ledger, posting, change, terms.isShared ? hasClosed : never)
    this.toMs = toMs
    return { atMs: nowMs, posting, admits, crossings, unsure }
  }

  #confirm({ posting, admits, crossings, unsure }: Write): void {
    this.#admitted = sum(this.#admitted, admits)
    if (posting.revision > this.#saved.revision) this.#saved = posting
    if (posting.revision >= this.#dueRevision) this.#stopRetrying()
    void this.#report(unsure, true)
    // The ledger repeats a journal's crossings, in case a reply was lost.
    for (const { threshold, usage } of crossings) {
      if (this.#announced.includes(threshold)) continue
      this.#announced = [...this.#announced, threshold]
      this.#books.hooks.reached({ key: this.#key ?? '', threshold, usage })
    }
  }

  #lose({ atMs, posting, admits }: Write): void {
    const { sinceMs = atMs, mostUsed = -Infinity, unanswered = 0 } = this.#doubt ?? {}
    this.#doubt = {
      sinceMs,
      mostUsed: Math.max(mostUsed, netOf(posting).used),
      unanswered: plus(unanswered, admits.used),
    }
    this.saveSoon()
  }

  #stopRetrying(last?: Promise<void>): void {
    this.#retry?.stop(last)
    this.#retry = this.#doubt = undefined
  }

  #report(amount: number, maybeSaved: boolean): Promise<void> | undefined {
    if (amount === 0) return undefined
    const chargedAtMs = this.#chargedAtMs
    const lost = { key: this.#key ?? '', amount, chargedAtMs, ...(maybeSaved && { maybeSaved }) }
    return this.#books.hooks.lost(lost, this.terms.calendar.periodAround(chargedAtMs, this.terms.anchorMs))
  }

  /** A journal is open while it has a hold to renew or a write to finish. */
  #openOrClose(): void {
    const { ledgers, journals } = this.#books
    if (this.#holds > 0) {
      const renew = (): void => {
        this.#cancelRenewal = undefined
        void this.save(true)
      }
      this.#cancelRenewal ??= ledgers.store.clock.after(this.terms.leaseMs / 3, renew, { background: true })
    } else {
      this.#cancelRenewal?.()
      this.#cancelRenewal = undefined
    }
    const isOpen =
      this.#holds + this.#admissionsInFlight + this.#savesInFlight > 0 || this.#retry !== undefined
    if (isOpen === this.#isOpen) return
    this.#isOpen = isOpen
    if (isOpen) journals.set(this.#key, this)
    else if (journals.get(this.#key) === this) journals.delete(this.#key)
    if (!this.terms.isShared) return
    const list = isOpen ? 'add' : 'delete'
    openIds[list](this.#saved.journal)
    unsavedWork[list](this)
  }
}
