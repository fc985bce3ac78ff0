// The object's side of `update`: a read, and a write if the value is unchanged. See ../compare-and-set.ts.
// Claims are only in memory, since losing one costs nothing but fairness.

import type { Tables } from './tables.js'
import type { ConditionalWrite, Snapshot } from './wire.js'

/** Where a budget's row names its algorithm. */
const KIND = 'value'

export class Values {
  readonly #claims = new Map<string, { sinceMs: number; untilMs: number }>()

  constructor(readonly tables: Tables) {}

  read(key: string, nowMs: number): Snapshot {
    return { value: this.tables.get(KIND, key), nowMs }
  }

  /** Whether an older update has claimed the key. */
  mustWait(key: string, { sinceMs }: ConditionalWrite, nowMs: number): boolean {
    for (const [other, { untilMs }] of this.#claims) if (untilMs <= nowMs) this.#claims.delete(other)
    return (this.#claims.get(key)?.sinceMs ?? Infinity) < sinceMs
  }

  write(key: string, write: ConditionalWrite, nowMs: number): Snapshot | 'written' {
    const { expected, isVacant, fromMs = nowMs, next, sinceMs, claimMs } = write
    const current = this.read(key, nowMs)
    if (this.mustWait(key, write, nowMs)) return current
    this.#claims.delete(key)
    const isAsExpected = current.value === expected || (isVacant && current.value === undefined)
    if (!next || !isAsExpected || nowMs < fromMs) {
      if (claimMs > 0) this.#claims.set(key, { sinceMs, untilMs: nowMs + claimMs })
      return current
    }
    if (next.value === undefined) this.tables.delete(KIND, key)
    else this.tables.set(KIND, key, next.value, next.expiresAtMs ?? Infinity)
    return 'written'
  }
}
