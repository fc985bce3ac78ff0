// Makes a grant or an adjustment once for each id, on a store that changes only one key at a time.
//
// An id is saved in the ledger, in the same step as its change. When several have gathered they are copied to keys
// of their own, and only then taken out, so the ledger stays small and an id is always in one place or both.
// When it breaks: ids that could not be moved stay in the ledger, for the next change to move.

import { nothing } from '../core/abort.js'
import { NEVER } from './ledger/credits.js'
import type { LedgerValue } from './ledger/format.js'
import type { Ledger } from './ledger/ledger.js'
import type { LedgerStore } from './ledger-store.js'
import type { Terms } from './terms.js'

const ID_KIND = 'ledger-id1'
const MOST_IN_LEDGER = 4

type Ids = NonNullable<LedgerValue['ids']>

/** Changes the ledger, and returns when its id may be forgotten. If it cannot, it returns why. */
export type Change = (ledger: Ledger) => number | Error

export class ChangeIds {
  readonly #ledgers: LedgerStore
  /** The keys whose ids this process is moving. */
  readonly #moving = new Set<string>()

  constructor(ledgers: LedgerStore) {
    this.#ledgers = ledgers
  }

  /** Resolves to false if the id has been seen. */
  async makeOnce(key: string, terms: Terms, hash: string, change: Change): Promise<boolean> {
    /** How many ids had been moved when this one was found not to be among them. */
    let checkedAt = 0
    for (;;) {
      const outcome = await this.#ledgers.require(key, terms, (ledger) => {
        const { ids = [], movedIds = 0 } = ledger.value
        if (ids.some(([other, forgetAtMs]) => other === hash && forgetAtMs > ledger.nowMs)) return false
        if (movedIds > checkedAt) return movedIds
        const forgetAtMs = change(ledger)
        if (forgetAtMs instanceof Error) return forgetAtMs
        ledger.keepUntil(forgetAtMs)
        ledger.value.ids = [...ids, [hash, forgetAtMs]]
        return ledger.value.ids
      })
      if (outcome === false) return false
      if (outcome instanceof Error) throw outcome
      if (typeof outcome !== 'number') {
        if (outcome.length > MOST_IN_LEDGER) await this.#move(key, terms, outcome).catch(nothing)
        return true
      }
      if (await this.#visitId(key, hash)) return false
      checkedAt = outcome
    }
  }

  async #move(key: string, terms: Terms, found: Ids): Promise<void> {
    if (this.#moving.has(key)) return
    this.#moving.add(key)
    try {
      for (let ids = found; ids.length > MOST_IN_LEDGER; ) {
        await Promise.all(ids.map(([hash, forgetAtMs]) => this.#visitId(key, hash, forgetAtMs)))
        const moved = new Set(ids.map(String))
        ids = await this.#ledgers.require(key, terms, (ledger) => {
          const { value } = ledger
          value.ids = value.ids?.filter((id) => !moved.has(String(id))) ?? []
          value.movedIds = (value.movedIds ?? 0) + moved.size
          ledger.isChanged = true
          return value.ids
        })
      }
    } finally {
      this.#moving.delete(key)
    }
  }

  /** Says whether the id has a key of its own, and with `forgetAtMs` gives it one. */
  async #visitId(key: string, hash: string, forgetAtMs?: number): Promise<boolean> {
    const { store, name } = this.#ledgers
    const write = forgetAtMs && { value: 1, expiresAtMs: forgetAtMs < NEVER ? forgetAtMs : undefined }
    const answer = await store.run<number, boolean>({
      type: 'update',
      name,
      key: `${hash} ${key}`,
      kind: ID_KIND,
      change: (seen) => ({ result: seen !== undefined, ...(write || undefined) }),
      older: async () => undefined,
      onFailure: 'reject',
    })
    return answer.ok && answer.result
  }
}
