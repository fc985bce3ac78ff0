// One request's claim on an idempotency key, from asking for it to saving the outcome. Each write makes the record
// say how the request stands at that moment, so writes may be repeated or overtake each other.
//
// When it breaks: only the store's own word gives a claim, whatever its `onFailure` says. A write that fails after
// that is tried again for as long as the record would have lasted.

import { nothing } from '../../admission/core/abort.js'
import { track } from '../../admission/core/background.js'
import type { NotUpdated, Store, ValueKey } from '../../admission/stores/store.js'
import { type Found, isUnknown, type KeyRecord, type Outcome, type Run, read, write } from './record.js'

/** Short, so that after an outage a living owner is heard from before a repeat gives up on it. */
const RETRY_MS = 250

export class Claim {
  #ending: Outcome | 'released' | undefined
  #stopRenewing = nothing

  constructor(
    readonly store: Store,
    readonly key: ValueKey,
    readonly run: Run,
    /** Is given the writes that go on after the request has been answered. */
    readonly keepAlive: (work: Promise<unknown>) => void,
  ) {}

  /** With `takesOver`, a key whose outcome is unknown is claimed as if it were new. */
  async ask(takesOver: boolean): Promise<Found | NotUpdated> {
    let writes = 0
    const change = (record: KeyRecord | undefined, nowMs: number): { result: Found } => {
      const found = read(record, this.run, nowMs)
      if (found.state !== 'claimed' && !(takesOver && isUnknown(found))) return { result: found }
      writes++
      return { result: { state: 'claimed' }, ...write(this.run, undefined, nowMs) }
    }
    const answer = await this.store.update(this.key, change, { defaultOnFailure: 'closed' })
    const isClaimed = answer.ok && answer.result.state === 'claimed'
    if (answer.ok && !answer.local) {
      if (isClaimed) this.#renewAfter(this.run.leaseMs / 3)
      return answer.result
    }
    if (!answer.ok && answer.failure === 'full') return answer
    // A claim that was sent may have landed, though its reply did not. Left there, it would end as an unknown outcome.
    const localWrites = isClaimed ? 1 : 0
    if (writes > localWrites) void this.end('released')
    return { ok: false, failure: 'closed' }
  }

  /** Resolves after the first try to save it, whether or not that worked. */
  async end(ending: Outcome | 'released'): Promise<void> {
    this.#ending = ending
    this.#stopRenewing()
    const first = this.#save()
    this.keepAlive(track(first.then((isSaved) => (isSaved ? undefined : this.#retry()))))
    await first
  }

  #renewAfter(ms: number): void {
    const renew = async (): Promise<void> => {
      const isRenewed = await this.#save()
      if (!this.#ending) this.#renewAfter(isRenewed ? this.run.leaseMs / 3 : RETRY_MS)
    }
    this.#stopRenewing = this.store.clock.after(ms, renew, { background: true })
  }

  async #retry(): Promise<void> {
    const { clock } = this.store
    const untilMs = clock.now() + this.run.ttlMs
    do await new Promise<void>((wake) => clock.after(RETRY_MS, wake, { background: true }))
    while (!(await this.#save()) && clock.now() < untilMs)
  }

  /** It also writes a record that the store has lost meanwhile. The store reports its own failures. */
  async #save(): Promise<boolean> {
    const change = (record: KeyRecord | undefined, nowMs: number) => {
      if (record && record.owner !== this.run.owner) return { result: null }
      const ending = this.#ending
      return { result: null, ...(ending === 'released' ? { value: null } : write(this.run, ending, nowMs)) }
    }
    try {
      await this.store.update(this.key, change, { onFailure: 'reject' })
      return true
    } catch {
      return false
    }
  }
}
