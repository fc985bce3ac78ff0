// A waiting line that tells a burst from a surplus. A burst is served in order, however long that takes. The
// line is a surplus once it is longer than chance explains and
//
//   it has set a record for length in three intervals, or
//   someone who joined after its last record has waited longer than a client would.
//
// Then it sheds: it serves the newest, whose client is surely still there, and refuses whoever has waited
// SHEDDING_WAIT_MS. Each time it runs empty instead it regains some patience, until it is a plain line again.

const INTERVAL_MS = 100
const RECORDS = 3
/** Random arrivals at 80% of capacity make a longer line for about one request in a thousand. */
const CHANCE_LENGTH = 24
/** A slow line is too long at this wait, however few stand in it. */
const CHANCE_WAIT_MS = 250
const UNBEARABLE_WAIT_MS = 400
export const SHEDDING_WAIT_MS = 40
const PATIENCE_STEP_MS = 20
/** A line sheds for at least this long after its last refusal. */
const SHEDDING_LASTS_MS = 500

export interface Place<T> {
  readonly item: T
  readonly since: number
  older: Place<T> | undefined
  newer: Place<T> | undefined
}

export class Line<T> {
  length = 0
  shedding = false
  #oldest: Place<T> | undefined
  #newest: Place<T> | undefined
  /** Arrivals less starts since the line formed. Those who gave up still count: they were not served. */
  #unserved = 0
  #record = { unserved: 0, at: 0, count: 0 }
  #checkedAt = 0
  #patienceMs = SHEDDING_WAIT_MS
  #shedAt = 0

  join(item: T, now: number): Place<T> {
    const place = { item, since: now, older: this.#newest, newer: undefined }
    if (this.#newest) this.#newest.newer = place
    else {
      this.#oldest = place
      this.#checkedAt = now
      this.#unserved = 0
      this.#record = { unserved: 0, at: now, count: 0 }
    }
    this.#newest = place
    this.length++
    this.#unserved++
    return place
  }

  leave({ older, newer }: Place<T>): void {
    if (older) older.newer = newer
    else this.#oldest = newer
    if (newer) newer.older = older
    else this.#newest = older
    this.length--
  }

  /** Takes the one to start next. The line must not be empty. */
  serve(): T {
    const place = (this.shedding ? this.#newest : this.#oldest) as Place<T>
    this.leave(place)
    this.#unserved--
    return place.item
  }

  /** Notes a start that left nobody behind in this line. */
  ranEmpty(now: number): void {
    if (!this.shedding) return
    this.#patienceMs = Math.min(UNBEARABLE_WAIT_MS, this.#patienceMs + PATIENCE_STEP_MS)
    this.shedding = this.#patienceMs < UNBEARABLE_WAIT_MS || now - this.#shedAt < SHEDDING_LASTS_MS
  }

  /** Takes the oldest, to be refused, and sheds from now on. The line must not be empty. */
  shed(now: number): T {
    const place = this.#oldest as Place<T>
    this.leave(place)
    const patienceMs = this.shedding ? this.#patienceMs - 2 * PATIENCE_STEP_MS : 0
    this.#patienceMs = Math.max(SHEDDING_WAIT_MS, patienceMs)
    this.shedding = true
    this.#shedAt = now
    return place.item
  }

  /**
   * Whether the oldest should be refused now. `serviceMs` is how long one request keeps its place at the
   * bottleneck, since no line can be expected to move sooner. `outranked` says that a better line is shedding.
   */
  overdue(now: number, serviceMs: number, outranked: boolean): boolean {
    if (!this.#oldest) return false
    const { since } = this.#oldest
    const long = this.#unserved > CHANCE_LENGTH
    if (outranked || (this.shedding && this.length > CHANCE_LENGTH)) return now - since > SHEDDING_WAIT_MS
    if (this.shedding) return now - since > this.#patienceMs
    if (now - this.#checkedAt < INTERVAL_MS) return false
    this.#checkedAt = now
    const waitedMs = now - since - serviceMs
    if (this.#unserved > this.#record.unserved) {
      const count = this.#record.count + Number(long || waitedMs > CHANCE_WAIT_MS)
      this.#record = { unserved: this.#unserved, at: now, count }
    }
    if (waitedMs <= SHEDDING_WAIT_MS) return false
    return this.#record.count >= RECORDS || (since > this.#record.at && waitedMs > UNBEARABLE_WAIT_MS)
  }
}
