// Tells a burst from a standing queue, after CoDel. A burst is served. A queue that cannot be cleared within
// QUEUE.burstMs of forming, and is longer than chance explains, stands when
//
//   it is still growing, after three intervals of setting records for length, and its wait is past 250 ms, or
//   it has stopped growing but hardly shrunk, and someone who joined since then has waited 400 ms.
//
// Then it sheds: it keeps just enough to leave the bottleneck no pause, and newcomers beyond that are refused at
// once. Each time it runs empty its timeout grows, until it is a plain queue again. So it is after a calm spell.

import { LIMIT, QUEUE } from '../constants.js'

const { timeoutMs: TIMEOUT_MS } = QUEUE
const OTHERS_ARE_REFUSED = 'Others are being refused for it.'

/** What the queue cannot know by itself, about the resource that it waits for. */
export interface Pressure {
  /** Everyone who waits for the resource and does not rank below this queue. */
  waiting: number
  /** How long the resource needs to serve them. */
  clearMs: number
  /** How long a burst may take in all. */
  burstMs: number
  /** How long one request keeps its place there. No queue can be expected to move sooner. */
  serviceMs: number
  /** Whether the resource is known to be full. Until then a queue for it delays, and does not begin to shed. */
  isSaturated: boolean
  /** Whether the resource's whole backlog is shrinking. If so this queue will be served, even if it still grows. */
  isCatchingUp: boolean
  /** Whether requests of this rank or a better one are being refused for it. */
  isShedding: boolean
}

export class StandingQueue {
  /** Why it sheds, while it does. */
  reason: string | undefined
  #formedAt = 0
  /** Arrivals less starts since the queue formed. Those who gave up still count: they were not served. */
  #unserved = 0
  #served = 0
  #record = { unserved: 0, at: 0, count: 0 }
  #checkedAt = 0
  #timeoutMs = TIMEOUT_MS.least
  #shedAt = 0
  #emptyAt = 0
  /** Starts that no arrival has followed yet. */
  #vacated = 0
  /** Starts in about the last interval. */
  readonly #pace = { starts: 0, at: -Infinity }

  /**
   * How many may wait: while shedding, as many as start in half the timeout, and a few. The first to come after an
   * answer is likely to be the client that was answered. It finds less room, or it would keep its place for ever.
   */
  get capacity(): number {
    if (!this.reason) return Infinity
    const most = (this.#pace.starts * this.#timeoutMs) / QUEUE.intervalMs / 2 + QUEUE.spares
    return Math.max(1, this.#vacated > 0 && !this.isModest ? most * QUEUE.afterStart : most)
  }

  /** Whether it runs empty more often than it refuses: its route asks for no more than its share. */
  get isModest(): boolean {
    return !this.reason || this.#timeoutMs > TIMEOUT_MS.most / 2
  }

  join(isFirst: boolean, now: number): void {
    if (isFirst) {
      if (now - this.#shedAt > LIMIT.calmMs) this.reason = undefined
      this.#formedAt = this.#checkedAt = now
      this.#unserved = this.#served = 0
      this.#record = { unserved: 0, at: now, count: 0 }
    }
    this.#unserved++
    if (this.#vacated > 0) this.#vacated--
  }

  /** Notes a start, by someone who has left this queue or never had to join it. */
  serve(now: number): void {
    this.#unserved--
    this.#served++
    if (!this.reason) return
    this.#vacated++
    const pace = this.#pace
    pace.starts = 1 + pace.starts * Math.exp((pace.at - now) / QUEUE.intervalMs)
    pace.at = now
  }

  /** Notes a start that left nobody behind in this queue. */
  runEmpty(now: number): void {
    if (!this.reason) return
    this.#vacated = 0
    // Many starts in one moment, as when a limit has risen, are one piece of evidence.
    const stepMs = Math.min(TIMEOUT_MS.step, 3 * (now - this.#emptyAt))
    this.#emptyAt = now
    this.#timeoutMs = Math.min(TIMEOUT_MS.most, this.#timeoutMs + stepMs)
    if (this.#timeoutMs === TIMEOUT_MS.most && now - this.#shedAt >= QUEUE.sheddingMs) this.reason = undefined
  }

  /** Sheds from now on, if it did not already. */
  beginShedding(reason: string): void {
    if (this.reason) return
    this.reason = reason
    this.#timeoutMs = TIMEOUT_MS.least
  }

  /** Notes a refusal. */
  shed(now: number): void {
    this.#timeoutMs = Math.max(TIMEOUT_MS.least, this.#timeoutMs - TIMEOUT_MS.step)
    this.#shedAt = now
    if (this.#vacated > 0) this.#vacated--
  }

  /** Notes how long the queue is, once in each interval. */
  observe(pressure: Pressure, now: number): void {
    const record = this.#record
    // The last record has to be set while the resource is known to be full.
    const isOnHold = !pressure.isSaturated && record.count >= QUEUE.records - 1
    if (!isOnHold && now - this.#checkedAt < QUEUE.intervalMs) return
    this.#checkedAt = now
    if (this.#unserved <= record.unserved) return
    const count = isOnHold ? QUEUE.records - 1 : record.count + 1
    this.#record = { unserved: this.#unserved, at: now, count }
  }

  /** Why the request that has waited longest, for `waitMs`, should be refused now, if it should. */
  verdict(waitMs: number, pressure: Pressure, now: number): string | undefined {
    const { unserved, count, at } = this.#record
    // Others are being refused, so a short queue need not prove itself too. A long one may be a burst.
    const isPressed =
      pressure.isShedding &&
      (this.reason ? !this.isModest : Math.max(unserved, this.#unserved) <= QUEUE.chanceLength)
    if (isPressed && waitMs > QUEUE.pressedMs + pressure.serviceMs / 4) return OTHERS_ARE_REFUSED
    if (this.reason) return waitMs > this.#timeoutMs ? this.reason : undefined
    const isBurst = now - this.#formedAt + pressure.clearMs < pressure.burstMs || this.#mayBeChance(waitMs)
    if ((isBurst && !pressure.isShedding) || !pressure.isSaturated || pressure.isCatchingUp) return undefined
    const lateMs = waitMs - pressure.serviceMs
    if (pressure.isShedding && lateMs > QUEUE.staleMs) return OTHERS_ARE_REFUSED
    if (now - waitMs > at) {
      const isStanding = lateMs > TIMEOUT_MS.most && this.#unserved > (1 - QUEUE.leastShrink) * unserved
      return isStanding ? 'The wait for it is long, and is not shrinking.' : undefined
    }
    // A process that is warming up falls a little behind for a while, and then catches up.
    const mostMs = 2 * this.#unserved < this.#served ? TIMEOUT_MS.most : QUEUE.chanceWaitMs
    // A burst sets its last record after it has ended, and never passes it.
    const isGrowing = count >= QUEUE.records && this.#unserved > unserved
    return isGrowing && lateMs > mostMs ? 'The wait for it keeps growing.' : undefined
  }

  /** Random arrivals run ahead of the starts by about the root of their number. With slow work that is a long wait. */
  #mayBeChance(waitMs: number): boolean {
    const { deviations, mostServed, mostWaitMs } = QUEUE.excursion
    if (this.#served > mostServed || waitMs > mostWaitMs) return false
    return this.#unserved < deviations * Math.sqrt(this.#served)
  }
}
