// A cache that is bounded in size and forgets what is idle, so a quiet process keeps nothing of its callers.

import { systemClock } from '../core/clock.js'
import { ON_WORKERS } from '../core/runtime.js'

/** In each of the two generations. It is some 10,000 keys. */
const MOST_CHARACTERS = 2_000_000

/** An entry lasts between one and two times `idleMs` after it was last used. */
export class IdleCache<Value> {
  #recent = new Map<string, Value>()
  #older = new Map<string, Value>()
  #characters = 0
  // On Workers a timer ends with its request, or keeps a Durable Object awake. There only the size is bounded.
  #needsTimer = !ON_WORKERS

  constructor(
    private readonly idleMs: number,
    private readonly lengthOf: (value: Value) => number,
    /** An equal key, to keep in its place. */
    private readonly kept = (key: string) => key,
  ) {}

  get(key: string): Value | undefined {
    const recent = this.#recent.get(key)
    if (recent !== undefined) return recent
    const older = this.#older.get(key)
    return older === undefined ? older : this.set(key, older)
  }

  set(key: string, value: Value): Value {
    const before = this.#recent.get(key)
    this.#characters += this.lengthOf(value) + (before === undefined ? key.length : -this.lengthOf(before))
    this.#recent.set(this.kept(key), value)
    if (this.#characters > MOST_CHARACTERS) this.#age()
    if (this.#needsTimer) this.#ageLater()
    return value
  }

  delete(key: string): void {
    this.#recent.delete(key)
    this.#older.delete(key)
  }

  #age(): void {
    this.#older = this.#recent
    this.#recent = new Map()
    this.#characters = 0
  }

  #ageLater(): void {
    this.#needsTimer = false
    const age = (): void => {
      this.#age()
      this.#needsTimer = true
      if (this.#older.size) this.#ageLater()
    }
    systemClock.after(this.idleMs, age, { background: true })
  }
}
