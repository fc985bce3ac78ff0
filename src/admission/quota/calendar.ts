// Where hours, days, weeks, months and years begin in a time zone. Periods start at the anniversaries of an anchor,
// and each is counted from the anchor and not from the last, so a month anchored on the 31st starts on 28 February
// and again on 31 March.

export type Period = 'hour' | 'day' | 'week' | 'month' | 'year'
export type Span = readonly [fromMs: number, toMs: number]

const HOUR = 3_600_000
export const DAY = 24 * HOUR

/** With room for any change of the clocks. */
const LONGEST_MS = { hour: 2 * HOUR, day: 3 * DAY, week: 9 * DAY, month: 33 * DAY, year: 368 * DAY }

/** This midnight began a week, a month and a year, so its anniversaries are the calendar's own periods. */
const CALENDAR_ANCHOR = Date.UTC(2001, 0, 1)

/** The largest prime that V8 keeps in an object without allocating. */
const DIGEST_MODULUS = 1_073_741_789

const modulo = (value: number, length: number): number => value - Math.floor(value / length) * length

function monthNumber(localMs: number): number {
  const date = new Date(localMs)
  return date.getUTCFullYear() * 12 + date.getUTCMonth()
}

/** The same day and time so many months on, or the last day of a month that is too short. */
function addMonths(localMs: number, months: number): number {
  const date = new Date(localMs)
  const [year, month] = [date.getUTCFullYear(), date.getUTCMonth() + months]
  const lastDay = new Date(Date.UTC(year, month + 1, 0)).getUTCDate()
  return Date.UTC(year, month, Math.min(date.getUTCDate(), lastDay)) + modulo(localMs, DAY)
}

export class Calendar {
  /** No period is longer. */
  readonly longestMs: number
  readonly #format: Intl.DateTimeFormat
  readonly #digest: number
  /** The last period without an anchor that was asked for. */
  #latest: Span = [0, 0]

  /** Throws a RangeError for an unknown zone. */
  constructor(
    readonly period: Period,
    timeZone: string,
  ) {
    const numeric = 'numeric'
    const date = { year: numeric, month: numeric, day: numeric } as const
    const time = { hour: numeric, minute: numeric, second: numeric, hourCycle: 'h23' } as const
    this.#format = new Intl.DateTimeFormat('en-US', { timeZone, ...date, ...time })
    this.longestMs = LONGEST_MS[period]
    this.#digest = [...`${period} ${timeZone}`].reduce(
      (sum, char) => (sum * 31 + char.charCodeAt(0)) % DIGEST_MODULUS,
      0,
    )
  }

  /** A digest of all that `periodAround` depends on, which is slow to call. */
  scheduleOf(anchorMs = -1): number {
    return modulo(this.#digest + anchorMs, DIGEST_MODULUS) | 0
  }

  /** The period that `atMs` is in, which may be before the anchor. */
  periodAround(atMs: number, anchorMs?: number): Span {
    if (anchorMs !== undefined) return this.#anniversariesAround(atMs, anchorMs)
    if (atMs < this.#latest[0] || atMs >= this.#latest[1]) this.#latest = this.#anniversariesAround(atMs)
    return this.#latest
  }

  #anniversariesAround(atMs: number, anchorMs?: number): Span {
    const { period } = this
    if (period === 'hour') {
      // An hour that the clocks repeat is two periods.
      const sinceAnchorMs = anchorMs === undefined ? this.#localAt(atMs) : atMs - anchorMs
      const fromMs = Math.round(atMs - modulo(sinceAnchorMs, HOUR))
      return [fromMs, fromMs + HOUR]
    }
    const [anchor, now] = [
      anchorMs === undefined ? CALENDAR_ANCHOR : this.#localAt(anchorMs),
      this.#localAt(atMs),
    ]
    const lengthMs = period === 'week' ? 7 * DAY : DAY
    const months = { day: 0, week: 0, month: 1, year: 12 }[period]
    const startOf = (nth: number): number =>
      this.#instantOf(months ? addMonths(anchor, nth * months) : anchor + nth * lengthMs)
    let nth = Math.floor(
      months ? (monthNumber(now) - monthNumber(anchor)) / months : (now - anchor) / lengthMs,
    )
    while (startOf(nth) > atMs) nth--
    while (startOf(nth + 1) <= atMs) nth++
    return [startOf(nth), startOf(nth + 1)]
  }

  /** What the zone's clocks show at an instant, as if that were a time in UTC. */
  #localAt(atMs: number): number {
    const parts = this.#format.formatToParts(atMs)
    const shown = (type: string): number => Number(parts.find((part) => part.type === type)?.value)
    const date = Date.UTC(shown('year'), shown('month') - 1, shown('day'))
    return date + shown('hour') * HOUR + (shown('minute') * 60 + shown('second')) * 1000 + modulo(atMs, 1000)
  }

  /** A time that the clocks repeat means the first. One that they skip moves on by the length of the gap. */
  #instantOf(localMs: number): number {
    const byOffsetAt = (atMs: number): number => localMs - (this.#localAt(atMs) - atMs)
    const [before, after] = [byOffsetAt(localMs - DAY), byOffsetAt(localMs + DAY)]
    const isBefore = before === after || this.#localAt(before) === localMs || this.#localAt(after) !== localMs
    return isBefore ? before : after
  }
}
