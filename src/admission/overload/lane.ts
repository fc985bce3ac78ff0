// All that is known about one route: its limit, what it costs the event loop, and who waits for it. There is
// a line for each rank, best first: by priority, and within a priority keys inside their share before keys over it.

import type { Ticket } from '../gate.js'
import type { ProbeRounds } from './limit/probe-rounds.js'
import { RouteLimit } from './limit/route-limit.js'
import { Line } from './line.js'
import { Shares } from './shares.js'

const FIRST_RANK = { critical: 0, normal: 2, sheddable: 4 }
/** By rank: how long a queue a route bears at its dependency while it is refusing such requests. */
const CLAIMS = [2, 1.5, 1, 0.75, 0.5, 0.5]

export class Lane<T> {
  readonly limit: RouteLimit
  readonly lines = CLAIMS.map(() => new Line<T>())
  /** The CPU that a request uses after its last await. */
  tailMs = 0
  /** The CPU charged to this route. Among equal ranks the route that has had least goes first. */
  spentMs = 0
  #shares: Shares | undefined

  constructor(rounds: ProbeRounds) {
    this.limit = new RouteLimit(rounds)
  }

  /** Counts the request against its key, and finds its line. */
  lineFor(ticket: Ticket | undefined, now: number): Line<T> {
    let rank = FIRST_RANK[ticket?.priority ?? 'normal'] ?? FIRST_RANK.normal
    const key = ticket?.key
    if (key !== undefined) {
      this.#shares ??= new Shares()
      if (this.#shares.ask(key, now)) rank++
    }
    return this.lines[rank] as Line<T>
  }

  /** The best rank with anyone waiting, or -1. */
  get rank(): number {
    return this.lines.findIndex((line) => line.length > 0)
  }

  /** Notes a start from `line`, at which the better lines were empty. */
  started(line: Line<T>, now: number): void {
    this.#shares?.start()
    line.served(now)
    for (const each of this.lines) {
      if (each.length === 0) each.ranEmpty(now)
      if (each === line) break
    }
  }

  /** One outlier is more likely a pause of the whole process than this route's doing, so it is clipped. */
  measureTail(ms: number): void {
    this.tailMs += (Math.min(ms, 4 * this.tailMs + 2) - this.tailMs) / 8
  }

  /** Hands `refuse` everyone who has waited too long, and says whether there was anyone. */
  shedOverdue(now: number, refuse: (line: Line<T>, item: T) => void): boolean {
    let any = false
    let outranked = false
    for (const line of this.lines) {
      while (line.overdue(now, this.limit.serviceMs, outranked)) {
        refuse(line, line.oldest as T)
        this.shed(line, now)
        any = true
      }
      outranked ||= line.full
    }
    return any
  }

  /** Notes a refusal from `line`. */
  shed(line: Line<T>, now: number): void {
    line.shed(now)
    this.limit.shed(CLAIMS[this.lines.indexOf(line)] as number, now)
  }
}
