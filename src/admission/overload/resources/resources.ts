// Learns which routes queue for the same thing. A route belongs to no resource until there is evidence:
//
//   starting one of its requests made a long declared queue longer, or
//   its requests slowed down just when the queue inside a resource grew long, or
//   they slowed down as a queue would make them, alone or with other routes'. That makes a new resource.
//
// So a route that uses none of them is never held back, however slow it is.

import type { Changes } from '../changes.js'
import { DETECTOR, LIMIT } from '../constants.js'
import type { Run } from '../latency/change-point.js'
import { RunLog } from '../latency/run-log.js'
import type { Route, RouteQueue } from '../route.js'
import { type Declaration, DeclaredQueue } from './declared-queue.js'
import { InferredQueue } from './inferred-queue.js'
import type { Member, Resource } from './resource.js'

export class Resources {
  /** Whether a declared queue was long when the last turn ended. */
  hasLongQueue = false
  readonly #declared: readonly DeclaredQueue[]
  readonly #routes: ReadonlyMap<unknown, Route>
  /** Of all routes together. A queue behind many routes shows here long before any one of them can tell. */
  readonly #log = new RunLog()
  readonly #lagMs: (now: number) => number
  readonly #changes: Changes
  #all: Resource[]
  #reviewedAt = -Infinity

  constructor(
    declared: readonly Declaration[],
    routes: ReadonlyMap<unknown, Route>,
    lagMs: (now: number) => number,
    changes: Changes,
  ) {
    this.#changes = changes
    this.#lagMs = lagMs
    this.#declared = declared.map((each) => new DeclaredQueue(each, changes))
    this.#routes = routes
    this.#all = [...this.#declared]
  }

  /** Brought up to date, since nothing reviews them while no request comes. */
  current(now: number): Resource[] {
    for (const queue of this.#declared) queue.read()
    this.#reviewEach(now)
    return this.#all
  }

  start(route: Route, rank: number, now: number): Run {
    const run = { startedAt: now, tookMs: Infinity }
    route.log.start(run)
    this.#log.start(run)
    for (const member of route.memberships) member.resource.start(run, member, rank, now)
    if (this.#log.running > DETECTOR.leastLate && isUnexplained(route, now)) this.#search(route, now)
    return run
  }

  end(route: Route, run: Run, isSample: boolean, now: number): void {
    route.log.end(run, isSample)
    this.#log.end(run, isSample)
    for (const member of route.memberships) member.resource.end(run, member, isSample, now)
  }

  /** Whether the route's requests should start one at a time, to see if they add to a declared queue. */
  isOnTrial(route: Route): boolean {
    return this.hasLongQueue && this.#declared.some((queue) => queue.isLong && !queue.members.has(route))
  }

  /** Returns the function to call once the request that starts next has run as far as it can. */
  beginTrial(route: Route): ((now: number) => void) | undefined {
    if (!this.isOnTrial(route)) return undefined
    const queues = this.#declared.filter((queue) => !queue.members.has(route))
    const lengths = queues.map((queue) => queue.read())
    return (now) => {
      for (const [index, queue] of queues.entries()) {
        const hasGrown = queue.isLong && queue.read() > (lengths[index] as number)
        if (hasGrown && !queue.members.has(route)) queue.join(route, now, now)
      }
    }
  }

  /** To be called at the end of each turn of the event loop. */
  readQueues(now: number): void {
    for (const queue of this.#declared) queue.watch(now)
    this.hasLongQueue = this.#declared.some((queue) => queue.isLong)
  }

  review(waiting: Iterable<RouteQueue>, now: number): void {
    if (this.#all.length === 0) return
    if (now - this.#reviewedAt >= LIMIT.reviewMs) this.#reviewEach(now)
    for (const resource of this.#all) resource.recount(now)
    for (const { route, rank, length } of waiting) {
      for (const { resource } of route.memberships) resource.countWaiting(rank, length, now)
    }
  }

  #reviewEach(now: number): void {
    this.#reviewedAt = now
    for (const resource of this.#all) {
      this.#merge(resource, now)
      this.#recruit(resource, now)
      resource.review(now)
    }
    const kept = this.#all.filter(
      (resource) => resource.members.size > 0 || !(resource instanceof InferredQueue),
    )
    if (kept.length < this.#all.length) this.#log.skipPast()
    this.#all = kept
  }

  /** A new queue is an older one if that one's routes slowed down with it. The older has the better baselines. */
  #merge(newer: Resource, now: number): void {
    if (!newer.congestion || newer.state === 'limited') return
    const { since, waitMs } = newer.congestion
    const hasWaited = ({ log }: Member['route']): boolean =>
      log.evidenceOfWait(since, since, waitMs / 4, now) > DETECTOR.evidence.merge
    const older = this.#all
      .slice(0, this.#all.indexOf(newer))
      .find((each) => each instanceof InferredQueue && [...each.members.keys()].some(hasWaited))
    if (!older) return
    for (const route of newer.members.keys()) older.join(route, since, now)
    newer.open(`It is the same queue as ${older.name}.`, now)
  }

  #recruit(resource: Resource, now: number): void {
    const { congestion } = resource
    if (!congestion) return
    const { since, waitMs } = congestion
    for (const route of this.#routes.values()) {
      const isIdle = (route.log.runs.at(-1)?.startedAt ?? -Infinity) < since
      if (isIdle || resource.members.has(route) || !isUnexplained(route, now)) continue
      const usualUntil = Math.min(resource.since, since)
      if (
        route.log.evidenceOfWait(usualUntil, since, waitMs / 4, now, DETECTOR.leastPast) >
        DETECTOR.evidence.member
      )
        resource.join(route, since, now)
    }
  }

  #search(route: Route, now: number): void {
    const own = route.log.search(this.#lagMs, now)
    const onset = own ?? (this.#routes.size > 1 ? this.#log.search(this.#lagMs, now) : undefined)
    if (!onset) return
    // All requests together also slow down when more go to a slow route, so each route needs evidence of its own.
    const hasSlowed = (each: Route): boolean =>
      isUnexplained(each, now) &&
      each.log.evidenceOfWait(onset.at, onset.at, 0, now) > DETECTOR.evidence.member
    const routes = own ? [route] : [...this.#routes.values()].filter(hasSlowed)
    if (routes.length === 0) return
    this.#log.skipPast()
    // One route among many has too few requests to show a surge.
    onset.isSurge ||= this.#log.hasSurgedSince(onset.at, now)
    const congested = this.#all.find(({ congestion }) => congestion)
    if (!congested) this.#all.push(new InferredQueue(onset, routes, this.#changes, now))
    else for (const each of routes) if (!congested.members.has(each)) congested.join(each, onset.at, now)
  }
}

/** Whether no resource accounts for the route's latency already. */
function isUnexplained({ memberships }: Route, now: number): boolean {
  return !memberships.some(({ resource }) => resource instanceof InferredQueue || resource.isHolding(now))
}
