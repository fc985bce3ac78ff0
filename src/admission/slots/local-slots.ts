// A semaphore in this process, with a bounded first-come-first-served wait. A waiter held back only by its own
// key's share is passed by the others, and gives up its place to them when the queue is full.
//
// When it breaks: a permit that is never released is never reclaimed, so the gate fails closed.

import type { Clock } from '../clock.js'
import { HeldPermit } from '../entry.js'
import type { Entry, Gate, MaybePromise, Permit, Ticket } from '../gate.js'
import type { Patience } from '../patience.js'
import { type Waiter, waiter } from '../waiter.js'
import { Bounded, type Bounds, type Claim, type Obstacle } from './bounds.js'

export class LocalSlots extends Bounded implements Gate {
  readonly #clock: Clock
  readonly #heldByKey = new Map<string, number>()
  readonly #queue = new Map<Claim, Waiter<Entry>>()

  constructor(bounds: Bounds, clock: Clock) {
    super(bounds)
    this.#clock = clock
  }

  enter(ticket?: Ticket): MaybePromise<Entry> {
    const claim = this.claimOf(ticket)
    const hopeless = this.hopeless(claim, ticket)
    if (hopeless) return hopeless
    const obstacle = this.#obstacle(claim) ?? (claim.cost > 0 && this.#someoneIsAhead() ? 'full' : undefined)
    if (!obstacle) return this.#grant(claim)
    const { patience } = this.bounds
    if (!patience || ticket?.dryRun) return this.refuse(obstacle, ticket)
    const signal = ticket?.signal
    if (signal?.aborted) return Promise.reject(signal.reason)
    const hasPlace = this.#queue.size < patience.maxQueue || (obstacle === 'full' && this.#makePlace())
    return hasPlace ? this.#wait(claim, patience, signal) : this.refuse(obstacle, ticket)
  }

  #obstacle({ key, cost }: Claim): Obstacle | undefined {
    if (key !== undefined && (this.#heldByKey.get(key) ?? 0) + cost > this.bounds.maxPerKey) return 'key-full'
    return this.tally.active + cost > this.bounds.max ? 'full' : undefined
  }

  #someoneIsAhead(): boolean {
    if (this.#queue.size === 0) return false
    for (const claim of this.#queue.keys()) if (this.#obstacle(claim) !== 'key-full') return true
    return false
  }

  #makePlace(): boolean {
    const greedy = [...this.#queue.keys()].findLast((claim) => this.#obstacle(claim) === 'key-full')
    if (greedy) this.#dequeue(greedy)?.finish(this.refuse('key-full', undefined))
    return greedy !== undefined
  }

  #grant({ key, cost }: Claim): Permit {
    this.tally.hold(cost)
    this.#countKey(key, cost)
    return new HeldPermit(() => {
      this.tally.leave(cost)
      this.#countKey(key, -cost)
      this.#serveQueue()
    })
  }

  #countKey(key: string | undefined, change: number): void {
    if (key === undefined) return
    const held = (this.#heldByKey.get(key) ?? 0) + change
    if (held > 0) this.#heldByKey.set(key, held)
    else this.#heldByKey.delete(key)
  }

  #wait(claim: Claim, { maxWaitMs }: Patience, signal: AbortSignal | undefined): Promise<Entry> {
    const waiting = waiter<Entry>({
      clock: this.#clock,
      ms: maxWaitMs,
      signal,
      timedOut: () => {
        this.tally.timeouts++
        this.#dequeue(claim)?.finish(this.refuse(this.#obstacle(claim) ?? 'full', undefined))
        this.#serveQueue()
      },
      aborted: () => {
        this.#dequeue(claim)
        this.#serveQueue()
      },
    })
    this.#queue.set(claim, waiting)
    this.tally.waiting = this.#queue.size
    return waiting.result
  }

  #dequeue(claim: Claim): Waiter<Entry> | undefined {
    const waiting = this.#queue.get(claim)
    this.#queue.delete(claim)
    this.tally.waiting = this.#queue.size
    return waiting
  }

  #serveQueue(): void {
    if (this.#queue.size === 0) return
    for (const claim of this.#queue.keys()) {
      const obstacle = this.#obstacle(claim)
      if (obstacle === 'full') return
      if (!obstacle) this.#dequeue(claim)?.finish(this.#grant(claim))
    }
  }
}
