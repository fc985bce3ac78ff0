// A first-come-first-served line that tells a burst from a surplus. A burst is served, however long that takes.
// The line is a surplus when
//
//   it is still growing, after three intervals of setting records for length, and its wait is past 250 ms, or
//   it has stopped growing, but someone who joined since then has waited 400 ms.
//
// Then it sheds: it keeps just enough to leave the bottleneck no pause, and newcomers beyond that are refused
// on the spot. Each time it runs empty it regains some patience, until it is a plain line again.

const INTERVAL_MS = 100
const RECORDS = 3
/** A line this long, of which under a third gets served, is judged sooner: before it has tied up every client's connections. */
const FLOOD = { length: 256, intervalMs: 25 }
/** Random arrivals at 80% of capacity make a longer line for about one request in a thousand. */
const CHANCE_LENGTH = 24
/** Chance, a pause or a process that is still warming up can explain a wait up to this. */
const CHANCE_WAIT_MS = 250
/** The longest wait in a shedding line, which is kept to half of that at its recent pace. */
const PATIENCE_MS = { least: 40, step: 20, most: 400 }
/** A line sheds for at least this long after its last refusal. */
const SHEDDING_LASTS_MS = 500

export class Line<T> {
  shedding = false
  /** When each joined, oldest first. */
  readonly #joinedAt = new Map<T, number>()
  /** Arrivals less starts since the line formed. Those who gave up still count: they were not served. */
  #unserved = 0
  #served = 0
  #record = { unserved: 0, at: 0, count: 0 }
  #checkedAt = 0
  #patienceMs = PATIENCE_MS.least
  #shedAt = 0
  /** Starts in about the last interval. */
  #pace = { starts: 0, at: -Infinity }

  get length(): number {
    return this.#joinedAt.size
  }

  get oldest(): T | undefined {
    return this.#joinedAt.keys().next().value
  }

  /** Whether a newcomer should be refused rather than join. */
  get full(): boolean {
    return this.shedding && this.length >= 2 + (this.#pace.starts * this.#patienceMs) / INTERVAL_MS / 2
  }

  join(item: T, now: number): void {
    if (this.length === 0) {
      this.#checkedAt = now
      this.#unserved = this.#served = 0
      this.#record = { unserved: 0, at: now, count: 0 }
    }
    this.#joinedAt.set(item, now)
    this.#unserved++
  }

  leave(item: T): void {
    this.#joinedAt.delete(item)
  }

  /** Notes a start, by someone who has left this line or never had to join it. */
  served(now: number): void {
    this.#unserved--
    this.#served++
    if (!this.shedding) return
    this.#pace = { starts: 1 + this.#pace.starts * Math.exp((this.#pace.at - now) / INTERVAL_MS), at: now }
  }

  /** Notes a start that left nobody behind in this line. */
  ranEmpty(now: number): void {
    if (!this.shedding) return
    this.#patienceMs = Math.min(PATIENCE_MS.most, this.#patienceMs + PATIENCE_MS.step)
    this.shedding = this.#patienceMs < PATIENCE_MS.most || now - this.#shedAt < SHEDDING_LASTS_MS
  }

  /** Notes a refusal. The line sheds from now on. */
  shed(now: number): void {
    const patienceMs = this.shedding ? this.#patienceMs - PATIENCE_MS.step : 0
    this.#patienceMs = Math.max(PATIENCE_MS.least, patienceMs)
    this.shedding = true
    this.#shedAt = now
  }

  /**
   * Whether the oldest should be refused now. `serviceMs` is how long one request keeps its place at the
   * bottleneck, since no line can be expected to move sooner. `outranked` says that a better line is shedding,
   * and `pressed` that another route's is.
   */
  overdue(now: number, serviceMs: number, outranked: boolean, pressed: boolean): boolean {
    if (this.length === 0) return false
    const since = this.#joinedAt.values().next().value as number
    const waitedMs = now - since - serviceMs
    if (pressed && waitedMs > PATIENCE_MS.least) return true
    if (this.shedding || outranked) return now - since > (outranked ? PATIENCE_MS.least : this.#patienceMs)
    const flooded = this.length > FLOOD.length && this.#unserved > 2 * this.#served
    if (now - this.#checkedAt >= (flooded ? FLOOD.intervalMs : INTERVAL_MS)) this.#check(waitedMs, now)
    const { count, at } = this.#record
    if (since > at) return waitedMs > PATIENCE_MS.most
    const growing = count >= RECORDS && now - at < INTERVAL_MS
    // A process that is warming up falls a little behind for a while, and then catches up.
    const bearableMs = 2 * this.#unserved < this.#served ? PATIENCE_MS.most : CHANCE_WAIT_MS
    return growing && waitedMs > (flooded ? PATIENCE_MS.least : bearableMs)
  }

  #check(waitedMs: number, now: number): void {
    this.#checkedAt = now
    if (this.#unserved <= this.#record.unserved) return
    const count = this.#record.count + Number(this.#unserved > CHANCE_LENGTH || waitedMs > CHANCE_WAIT_MS)
    this.#record = { unserved: this.#unserved, at: now, count }
  }
}
