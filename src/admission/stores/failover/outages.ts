// Which partitions of a store are unavailable, and when to try them again. A probe is an ordinary call that is
// let through, and the next is due by the time alone, so one whose request dies holds nothing up.

import type { Clock } from '../../core/clock.js'
import { type Place, type StoreDriver, StoreError } from '../driver.js'

/** What `onStatus` is told. No error quotes a caller's key. */
export type StoreStatus =
  | { readonly state: 'away'; readonly error: Error }
  | { readonly state: 'back' }
  /** The store is well, but a key of this gate holds something else. Reported once per gate. */
  | { readonly state: 'bad-key'; readonly gate: string; readonly error: Error }

/** The partition of a store that has only one, or that does not know its partitions yet. */
const WHOLE = ''

const PROBE_EVERY_MS = 500
/** A partition that nothing has asked for in this long may no longer exist. */
const FORGET_AFTER_MS = 30_000

export class Outages {
  readonly #probeAt = new Map<string, number>()
  readonly #failures = new Map<string, number>()
  readonly #gatesWithBadKeys = new Set<string>()

  constructor(
    readonly driver: StoreDriver,
    readonly clock: Clock,
    readonly timeoutMs: number,
    readonly onStatus: ((status: StoreStatus) => unknown) | undefined,
  ) {}

  has(place: Place): boolean {
    return this.#probeAt.size > 0 && this.#probeAt.has(this.#partitionOf(place))
  }

  /** Whether a call to an unavailable partition may go ahead as its probe. */
  takeProbe(place: Place): boolean {
    const [partition, now] = [this.#partitionOf(place), this.clock.now()]
    if (now < (this.#probeAt.get(partition) ?? now)) return false
    this.#probeAt.set(partition, now + this.timeoutMs + PROBE_EVERY_MS)
    return true
  }

  failed(place: Place, error: Error): void {
    if (!(error instanceof StoreError)) {
      const wasWell = this.#probeAt.size === 0
      this.#probeAt.set(this.#partitionOf(place), this.clock.now() + PROBE_EVERY_MS)
      if (wasWell) this.#report({ state: 'away', error })
    } else if (error.scope === 'key') {
      this.answered(place)
      if (!this.#gatesWithBadKeys.has(place.name)) this.#report({ state: 'bad-key', gate: place.name, error })
      this.#gatesWithBadKeys.add(place.name)
    }
  }

  answered(place: Place): void {
    if (this.#probeAt.size === 0) return
    const [partition, stale] = [this.#partitionOf(place), this.clock.now() - FORGET_AFTER_MS]
    for (const [other, probeAt] of this.#probeAt) {
      if (other === partition || other === WHOLE || probeAt < stale) this.#probeAt.delete(other)
    }
    if (this.#probeAt.size === 0) this.#report({ state: 'back' })
  }

  /** Counts a call that the store did not serve. */
  count(gate: string): void {
    this.#failures.set(gate, (this.#failures.get(gate) ?? 0) + 1)
  }

  stats(gate: string): { storeFailures: number; storeAvailable: boolean } {
    return { storeFailures: this.#failures.get(gate) ?? 0, storeAvailable: this.#probeAt.size === 0 }
  }

  #partitionOf({ name, key }: Place): string {
    return this.driver.partitionOf?.(name, key) ?? WHOLE
  }

  /** Calls the user's hook, whose own errors reach no request. Without one, warns once per outage. */
  async #report(status: StoreStatus): Promise<void> {
    const owner = this.driver.name ?? 'createStore'
    try {
      if (this.onStatus) await this.onStatus(status)
      else if (status.state !== 'back') {
        const what =
          status.state === 'away' ? 'the store is unavailable' : `gate "${status.gate}" has a bad key`
        console.warn(`${owner}: ${what} (${status.error.message}); answering by onFailure meanwhile`)
      }
    } catch (error) {
      console.error(`${owner}: onStatus threw`, error)
    }
  }
}
