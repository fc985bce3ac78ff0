// First come, first served, for state that lives in a store: only the head of a key's line asks the store,
// sleeping between tries. Nothing is charged until a try succeeds, so a waiter that gives up leaves no trace.

import { type Clock, sleep } from './clock.js'
import type { MaybePromise } from './gate.js'
import type { Patience } from './patience.js'
import type { Tally } from './tally.js'
import { type Waiter, waiter } from './waiter.js'

interface Place {
  readonly cost: number
  readonly endsAt: number
  turn?: Waiter<boolean>
}

export interface Line {
  readonly places: Set<Place>
  /** The costs of everyone in the line. */
  cost: number
  /** When the head tries next. */
  dueAt: number
}

export interface Attempts<T> {
  key: string
  cost: number
  signal: AbortSignal | undefined
  /** The sleep before the first try, if this caller starts the line. */
  firstSleepMs: number
  /** Returns the result, or how long to sleep before the next try. */
  attempt(leftMs: number): MaybePromise<T | number>
  /** The result if the time runs out before this caller's turn. */
  timedOut(): T
}

export class Turns {
  readonly #lines = new Map<string, Line>()

  constructor(
    readonly patience: Patience,
    readonly clock: Clock,
    readonly tally: Tally,
  ) {}

  get isFull(): boolean {
    return this.tally.waiting >= this.patience.maxQueue
  }

  lineOf(key: string): Line | undefined {
    return this.#lines.get(key)
  }

  async wait<T extends object>(attempts: Attempts<T>): Promise<T> {
    const { key, cost, signal } = attempts
    const { clock } = this
    signal?.throwIfAborted()
    const line = this.#lines.get(key) ?? { places: new Set<Place>(), cost: 0, dueAt: 0 }
    const place: Place = { cost, endsAt: clock.now() + this.patience.maxWaitMs }
    this.#lines.set(key, line)
    line.places.add(place)
    line.cost += cost
    this.tally.waiting++
    try {
      let step: T | number = attempts.firstSleepMs
      if (line.places.size > 1) {
        const timedOut = (): void => place.turn?.finish(false)
        place.turn = waiter({ clock, ms: this.patience.maxWaitMs, signal, timedOut })
        if (!(await place.turn.result)) return attempts.timedOut()
        step = await attempts.attempt(place.endsAt - clock.now())
      }
      while (typeof step === 'number') {
        line.dueAt = clock.now() + step
        await sleep(clock, step, signal)
        step = await attempts.attempt(place.endsAt - clock.now())
      }
      return step
    } finally {
      this.#leave(key, line, place)
    }
  }

  #leave(key: string, line: Line, place: Place): void {
    line.places.delete(place)
    line.cost -= place.cost
    this.tally.waiting--
    const [head] = line.places
    if (head) head.turn?.finish(true)
    else this.#lines.delete(key)
  }
}
