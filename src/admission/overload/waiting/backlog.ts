// Everyone who waits, in a first-come-first-served queue for each route and rank. Each wait ends exactly once: by a
// start, a refusal or the caller's leaving. None lasts longer than BOUNDS.waitMs.

import type { GateCounters } from '../../core/counters.js'
import { BOUNDS, QUEUE } from '../constants.js'
import type { LoopPacer } from '../loop/loop-pacer.js'
import type { Resource } from '../resources/resource.js'
import type { RouteQueue, Waiter } from '../route.js'
import type { Pressure } from './standing-queue.js'

type Refuse = (waiter: Waiter, now: number) => void

export class Backlog {
  /** Those in which anyone waits. */
  readonly queues = new Set<RouteQueue>()
  readonly #counters: GateCounters
  readonly #pacer: LoopPacer
  readonly #refuse: Refuse

  constructor(counters: GateCounters, pacer: LoopPacer, refuse: Refuse) {
    this.#pacer = pacer
    this.#counters = counters
    this.#refuse = refuse
  }

  add(waiter: Waiter): void {
    const { queue, since } = waiter
    // The longest queue pays, whatever its rank: it is the one that has filled the backlog.
    if (this.#counters.waiting >= BOUNDS.waiting) {
      const longest = [...this.queues].reduce((a, b) => (b.length > a.length ? b : a))
      this.#shedOldest(longest, 'Too many requests wait.', since)
    }
    queue.join(queue.waiters.push(waiter) === 1, since)
    this.queues.add(queue)
    this.#counters.waiting++
  }

  remove(waiter: Waiter): void {
    const { waiters } = waiter.queue
    const index = waiters.indexOf(waiter)
    if (index < 0) return
    if (index === 0) waiters.shift()
    else waiters.splice(index, 1)
    if (waiters.length === 0) this.queues.delete(waiter.queue)
    this.#counters.waiting--
  }

  /** Refuses whoever has waited too long. */
  shedOverdue(now: number): void {
    for (const queue of this.queues) {
      const pressure = this.#pressureOn(queue, now)
      while (queue.length > 0) {
        const waitMs = now - queue.oldest.since
        const isTimeUp = waitMs >= BOUNDS.waitMs
        const reason = isTimeUp ? 'A request has waited five seconds.' : queue.verdict(waitMs, pressure, now)
        if (!reason) break
        if (isTimeUp) this.#counters.timeouts++
        this.#shedOldest(queue, reason, now)
      }
      // Last, or a queue that is looked at only once in an interval would never be seen past its record.
      queue.observe(pressure, now)
    }
  }

  /** The longest present wait for a resource, or else for the event loop. */
  waitMs(resource: Resource | undefined, now: number): number {
    const queues = [...this.queues].filter(({ route }) => route.heldBy(now)?.resource === resource)
    return Math.max(0, ...queues.map((queue) => now - queue.oldest.since))
  }

  #pressureOn({ route, rank, length }: RouteQueue, now: number): Pressure {
    const member = route.heldBy(now)
    if (member) return member.resource.pressureOn(member, rank, length, now)
    const isLenient = this.#pacer.isConnecting || this.#pacer.isCheapRoute(route.cost)
    let clearMs = 0
    for (const other of this.queues)
      if (other.rank <= rank && !other.route.heldBy(now))
        clearMs += other.length * this.#pacer.savedMs(other.route.cost)
    return {
      waiting: length,
      clearMs,
      burstMs: isLenient ? QUEUE.burstMs.lenient : QUEUE.burstMs.usual,
      serviceMs: 0,
      isSaturated: true,
      isCatchingUp: false,
      isShedding: false,
    }
  }

  #shedOldest(queue: RouteQueue, reason: string, now: number): void {
    const waiter = queue.oldest
    queue.beginShedding(reason)
    this.remove(waiter)
    this.#refuse(waiter, now)
  }
}
