// Starts a request when the event loop and each of its route's resources have room, and until then keeps it waiting.
// The best rank goes first. Among equals it is start-time fair queueing: the route that has had least of the
// resource that both wait for, or else least CPU.

import type { GateCounters } from '../core/counters.js'
import type { Entry, Outcome, Permit, Refusal, Stats, Ticket } from '../core/gate.js'
import { Changes, NO_REFUSALS } from './changes.js'
import { BOUNDS, LOOP, QUEUE, RANKS } from './constants.js'
import type { Run } from './latency/change-point.js'
import type { EventLoop } from './loop/event-loop.js'
import { LoopPacer } from './loop/loop-pacer.js'
import type { Declaration } from './resources/declared-queue.js'
import { Resources } from './resources/resources.js'
import { FIRST_RANK, Route, RouteQueue, Waiter } from './route.js'
import { Backlog } from './waiting/backlog.js'
import { FairShares } from './waiting/fair-shares.js'
import { RefusalSpread } from './waiting/refusal-spread.js'

const EVENT_LOOP = { name: 'event_loop' }

export class Scheduler {
  readonly pacer: LoopPacer
  readonly #loop: EventLoop
  readonly #counters: GateCounters
  readonly backlog: Backlog
  readonly #routes = new Map<string | undefined, Route>()
  readonly #resources: Resources
  readonly #changes = new Changes()
  readonly #spread = new RefusalSpread()
  readonly #shares = new FairShares()
  /** By rank, the `cpuMs` of the queue served last. One that was idle starts from here, with no credit saved up. */
  readonly #cpuMs: number[] = Array(RANKS).fill(0)
  #loopRefusedAt = -Infinity
  #sweptAt = -Infinity
  #reviewedAt = -Infinity
  #shouldYield = false
  #isDispatching = false

  constructor(loop: EventLoop, counters: GateCounters, queues: Declaration[]) {
    this.#loop = loop
    this.#counters = counters
    this.pacer = new LoopPacer(loop, (now) => this.#onTurn(now))
    this.backlog = new Backlog(counters, this.pacer, (waiter, now) => this.#turnAway(waiter, now))
    this.#resources = new Resources(queues, this.#routes, (now) => this.pacer.lagMs(now), this.#changes)
  }

  enter(ticket?: Ticket): Entry | Waiter {
    const now = this.#loop.now()
    const route = this.#route(ticket?.route)
    const rank = route.rank(ticket, now)
    this.pacer.arrive(now)
    if (ticket?.dryRun) return this.#enterDryRun(ticket, route, rank, now)
    const hasRoom =
      this.pacer.hasRoomAtOnce(now) && route.hasRoom(rank, now) && !this.#resources.isOnTrial(route)
    if (hasRoom && (this.#counters.waiting === 0 || !this.#next(now)))
      return this.#start(route, rank, now, false)
    route.queues[rank] ??= new RouteQueue(route, rank)
    const queue = route.queues[rank]
    const { isFull } = queue
    if (isFull && this.#spread.delayMs(now) === 0) return this.#refuse(queue, ticket, now)
    queue.cpuMs = Math.max(queue.cpuMs, this.#cpuMs[rank] as number)
    const waiter = new Waiter(queue, ticket, now)
    if (isFull) this.#turnAway(waiter, now)
    else this.backlog.add(waiter)
    return waiter
  }

  fastReject(name: string | undefined): Refusal | undefined {
    const queue = this.#counters.waiting > 0 ? this.#route(name).queues[FIRST_RANK.normal] : undefined
    if (!queue?.isFull) return undefined
    const now = this.#loop.now()
    if (this.#spread.delayMs(now) > 0) return undefined
    this.pacer.arrive(now)
    return this.#refuse(queue, undefined, now)
  }

  /**
   * Whether the answer of the request that has just ended should wait until the sockets have been read. Node runs
   * timers for as long as any is due, by a clock that each answer brings up to date. Handlers that compute after a
   * timer would so run on until none is left, and the CPU would then idle for a whole await.
   */
  shouldYield(): boolean {
    const should = this.#shouldYield
    this.#shouldYield = false
    return should
  }

  stats(): Required<Pick<Stats, 'resources' | 'changes'>> {
    const now = this.#loop.now()
    const resources = [
      { ...EVENT_LOOP, state: this.#loopState(now), waitMs: this.backlog.waitMs(undefined, now) },
      ...this.#resources.current(now).map((each) => each.stats(this.backlog.waitMs(each, now), now)),
    ]
    return { resources, changes: [...this.#changes.recent] }
  }

  #loopState(now: number): string {
    if (now - this.#loopRefusedAt < QUEUE.sheddingMs) return 'shedding'
    this.#changes.note(EVENT_LOOP, { state: 'open' }, NO_REFUSALS, now)
    return 'open'
  }

  #route(name: string | undefined): Route {
    let route = this.#routes.get(name)
    if (route) return route
    if (name !== undefined && !this.#hasRoomForRoute()) return this.#route(undefined)
    route = new Route(name, this.#shares)
    this.#routes.set(name, route)
    return route
  }

  /** Names that callers made up give way, or they would fill the table for good. */
  #hasRoomForRoute(): boolean {
    if (this.#routes.size < BOUNDS.routes) return true
    const now = this.#loop.now()
    if (now - this.#sweptAt < BOUNDS.sweepEveryMs) return false
    this.#sweptAt = now
    for (const [name, route] of this.#routes) if (route.isForgettable) this.#routes.delete(name)
    return this.#routes.size < BOUNDS.routes
  }

  #enterDryRun(ticket: Ticket, route: Route, rank: number, now: number): Entry {
    const full = route.memberships.find(({ resource }) => !resource.hasRoom(now))?.resource
    if (!full && this.pacer.turnAgeMs(now) < LOOP.dryRunTurnMs) return this.#start(route, rank, now, false)
    full?.countWaiting(rank, 0, now)
    return this.#counters.refuse(ticket, { reason: 'server_busy', cause: full?.cause ?? EVENT_LOOP.name })
  }

  #start(route: Route, rank: number, now: number, isTimed: boolean): Permit {
    const run = this.#resources.start(route, rank, now)
    route.start(rank, now)
    this.pacer.start(route.cost.tail.ms, isTimed, now)
    return this.#counters.hold({ onRelease: (outcome) => this.#end(route, run, outcome) })
  }

  #end(route: Route, run: Run, outcome: Outcome): void {
    const now = this.#loop.now()
    const cpuMs = this.pacer.end(now)
    run.tookMs = now - run.startedAt
    // With nothing between its start and its end, the request never awaited and has no tail.
    if (cpuMs !== undefined) route.cost.tail.add(cpuMs < run.tookMs ? cpuMs : 0, now)
    // Turned away by a later gate, it says nothing of latency. But `using` releases finished work as ignored too.
    this.#resources.end(route, run, outcome !== 'ignored' || run.tookMs >= LOOP.timerMs, now)
    if (this.#counters.waiting === 0) return
    // A place at a dependency is handed over at once. One on the CPU waits for the turn's end: see `shouldYield`.
    if (!this.pacer.isCheap(route.cost.tail.ms)) this.#shouldYield = true
    else if (this.pacer.turnAgeMs(now) < LOOP.longTurnMs) this.#dispatch(now)
  }

  #turnAway(waiter: Waiter, now: number): void {
    const delayMs = this.#spread.delayMs(now)
    const refusal = this.#refuse(waiter.queue, waiter.ticket, now)
    if (delayMs === 0) waiter.answer(refusal)
    else this.#loop.after(delayMs, () => waiter.answer(refusal))
  }

  #refuse(queue: RouteQueue, ticket: Ticket | undefined, now: number): Refusal {
    const { route, rank, reason = '' } = queue
    const member = route.heldBy(now)
    queue.shed(now)
    this.#spread.count(now)
    this.pacer.refuse(now)
    if (member) member.resource.refuse(member, rank, reason, now)
    else {
      this.#loopRefusedAt = now
      this.#changes.note(EVENT_LOOP, { state: 'shedding' }, reason, now)
    }
    const cause = member?.resource.cause ?? EVENT_LOOP.name
    return this.#counters.refuse(ticket, { reason: 'server_busy', cause, route: ticket?.route ?? route.name })
  }

  #onTurn(now: number): boolean {
    this.#resources.readQueues(now)
    // A loop that is accepting connections turns many times in a millisecond.
    if (now - this.#reviewedAt >= LOOP.timerMs) this.#review(now)
    const { waiting, active } = this.#counters
    if (waiting + active > 0) this.pacer.wake(waiting > 0, now)
    return this.#dispatch(now)
  }

  #review(now: number): void {
    this.#reviewedAt = now
    this.#resources.review(this.backlog.queues, now)
    this.#loopState(now)
    const { waiting } = this.#counters
    this.backlog.shedOverdue(now)
    if (this.#counters.waiting < waiting)
      this.#loop.afterMicrotasks(() => this.pacer.spendOnRefusals(this.#loop.now() - now))
  }

  /** The queue to serve next, if any has room. */
  #next(now: number): RouteQueue | undefined {
    let best: RouteQueue | undefined
    for (const queue of this.backlog.queues) {
      const { route, rank } = queue
      if (best && !goesBefore(queue, best)) continue
      if (this.pacer.hasRoom(this.pacer.isCheapRoute(route.cost), now) && route.hasRoom(rank, now))
        best = queue
    }
    return best
  }

  /** Returns whether anything starts. */
  #dispatch(now: number): boolean {
    if (this.#isDispatching || !this.#next(now)) return this.#isDispatching
    this.#isDispatching = true
    // Refusals and answers that are under way go out first, and are not charged to the next to start.
    this.#loop.afterMicrotasks(() => this.#startNext(this.#loop.now()))
    return true
  }

  /** Starts one request, lets it run as far as it can, and goes on to the next. */
  #startNext(now: number): void {
    const queue = this.#next(now)
    this.#isDispatching = queue !== undefined
    if (!queue) return
    const { route, rank, oldest } = queue
    const endTrial = this.#resources.beginTrial(route)
    this.backlog.remove(oldest)
    const { dropped } = route.log
    oldest.answer(this.#start(route, rank, now, true))
    this.#loop.afterMicrotasks(() => {
      const endedAt = this.#loop.now()
      const headMs = endedAt - now
      endTrial?.(endedAt)
      this.pacer.spend(headMs, endedAt)
      // One whose client has left, or that a later gate refused, says nothing of the cost.
      if (route.log.dropped === dropped) route.cost.head.add(headMs, endedAt)
      this.#cpuMs[rank] = queue.cpuMs
      queue.cpuMs += headMs + route.cost.tail.ms
      this.#startNext(endedAt)
    })
  }
}

function goesBefore(a: RouteQueue, b: RouteQueue): boolean {
  if (a.rank !== b.rank) return a.rank < b.rank
  const [first, second] = [a.route.memberships[0], b.route.memberships[0]]
  if (!first || first.resource !== second?.resource) return a.cpuMs < b.cpuMs
  return first.resource.usedMs(first, a.rank) < first.resource.usedMs(second, a.rank)
}
