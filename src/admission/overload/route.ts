// All that is known about one kind of request: what it costs the event loop, how long it has lately taken, which
// resources it queues for, and who waits. Requests rank by priority, and within a priority by their key:
//
//   1. within its share of this route
//   2. over that, but within its share of the server: perhaps the route itself is being starved
//   3. over both

import { nothing } from '../core/abort.js'
import type { Entry, Ticket } from '../core/gate.js'
import { DETECTOR } from './constants.js'
import { RunLog } from './latency/run-log.js'
import { RouteCost } from './loop/cpu-cost.js'
import { isDueTrial, type Member } from './resources/resource.js'
import { FairShares } from './waiting/fair-shares.js'
import { StandingQueue } from './waiting/standing-queue.js'

export const FIRST_RANK = { critical: 0, normal: 3, sheddable: 6 }

export class Waiter {
  /** Whoever is handed the waiter sets this, and is called once, later. */
  answer: (entry: Entry) => void = nothing

  constructor(
    readonly queue: RouteQueue,
    readonly ticket: Ticket | undefined,
    readonly since: number,
  ) {}
}

export class RouteQueue extends StandingQueue {
  readonly waiters: Waiter[] = []
  /** The CPU charged to this queue. Among equal ranks the one that has had least goes first. */
  cpuMs = 0

  constructor(
    readonly route: Route,
    readonly rank: number,
  ) {
    super()
  }

  get length(): number {
    return this.waiters.length
  }

  /** Whether a newcomer should be refused at once, which costs far less than a refusal after a wait. */
  get isFull(): boolean {
    return this.length >= this.capacity
  }

  get oldest(): Waiter {
    return this.waiters[0] as Waiter
  }
}

export class Route {
  readonly cost = new RouteCost()
  readonly log = new RunLog()
  memberships: Member[] = []
  /** By rank, from when a request of that rank first had to wait. */
  readonly queues: (RouteQueue | undefined)[] = []
  readonly #serverShares: FairShares
  #shares: FairShares | undefined

  constructor(
    readonly name: string | undefined,
    serverShares: FairShares,
  ) {
    this.#serverShares = serverShares
  }

  get isForgettable(): boolean {
    const isIdle =
      this.log.running === 0 && this.memberships.length === 0 && !this.queues.some((queue) => queue?.length)
    return isIdle && this.log.runs.length < DETECTOR.history
  }

  /** Counts the request against its key, and ranks it. 0 is best. */
  rank(ticket: Ticket | undefined, now: number): number {
    const rank = FIRST_RANK[ticket?.priority ?? 'normal'] ?? FIRST_RANK.normal
    const key = ticket?.key
    if (!key) return rank
    this.#shares ??= new FairShares()
    const isOverServerShare = this.#serverShares.ask(key, now)
    return this.#shares.ask(key, now) ? rank + (isOverServerShare ? 2 : 1) : rank
  }

  hasRoom(rank: number, now: number): boolean {
    const modestRank = this.queues[rank]?.isModest === false ? undefined : rank
    for (const member of this.memberships)
      if (!member.resource.hasRoom(now, modestRank) && !isDueTrial(member)) return false
    return true
  }

  /** Its place in the resource that keeps its requests waiting. If there is none, the event loop does. */
  heldBy(now: number): Member | undefined {
    return this.memberships.find(({ resource }) => resource.isHolding(now))
  }

  /** Notes a start at `rank`, at which the better queues were empty. */
  start(rank: number, now: number): void {
    if (this.#shares) {
      this.#shares.start()
      this.#serverShares.start()
    }
    if (this.queues.length === 0) return
    this.queues[rank]?.serve(now)
    for (const queue of this.queues)
      if (queue && queue.rank <= rank && queue.length === 0) queue.runEmpty(now)
  }
}
