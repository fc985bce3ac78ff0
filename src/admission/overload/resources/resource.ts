// Something that several routes queue for, with one limit on their requests in flight. A subclass sets the limit;
// this enforces it, and keeps the accounts by which the routes share it.

import type { ResourceStats } from '../../core/gate.js'
import { type Changes, NO_REFUSALS, type Status } from '../changes.js'
import { LIMIT, PROBE, QUEUE, RANKS, SHARES } from '../constants.js'
import type { Run } from '../latency/change-point.js'
import type { RunLog } from '../latency/run-log.js'
import { Sample } from '../latency/sample.js'
import { BacklogTrend } from '../waiting/backlog-trend.js'
import type { Pressure } from '../waiting/standing-queue.js'

/** As much of a route as a resource needs. */
export interface Route {
  readonly name: string | undefined
  readonly log: RunLog
  memberships: Member[]
}

/** One route's place in a resource. */
export interface Member {
  readonly route: Route
  readonly resource: Resource
  readonly joinedAt: number
  /** The route's latency with no queue. */
  baselineMs: number
  /** By rank, how much of the resource it has had. */
  readonly usedMs: number[]
  /** Since they were last compared with the other routes'. */
  waits: Sample
  /** Since its last start, and in all. */
  refusedInRow: number
  refused: number
  /** How many more of its requests may pass the limit, to show whether the route waits at all. */
  trials: number
}

/** A time in which the queue inside a resource has been long. Routes that slowed down with it are taken to use it. */
export interface Congestion {
  since: number
  waitMs: number
}

export const isDueTrial = ({ trials, refusedInRow, resource }: Member): boolean =>
  trials > 0 && refusedInRow >= PROBE.refusalsPerTrial && resource.state === 'limited'

const byRank = (value: number): number[] => Array(RANKS).fill(value)

export abstract class Resource {
  abstract readonly name: string
  /** What its refusals give as their cause. */
  abstract readonly cause: string
  abstract readonly state: string
  abstract readonly limit: number
  /** How long work waits inside it. */
  abstract readonly waitMs: number
  abstract readonly congestion: Congestion | undefined
  /** When its trouble began. What routes took before that is usual for them. */
  since = Infinity
  readonly members = new Map<Route, Member>()
  /** Those that count against the limit. A request that is stuck does not. */
  protected readonly inFlight = new Map<Run, Member>()
  /** When it last took a member or refused a request. */
  protected activeAt = -Infinity
  protected heldAt = -Infinity
  readonly #waiting = byRank(0)
  readonly #refusedAt = byRank(-Infinity)
  /** By rank, the `usedMs` of the member served last. One that was idle starts from here. */
  readonly #usedMs = byRank(0)
  /** Recent latencies and their squares. Their ratio is a mean that quick answers cannot dilute. */
  readonly #latency = { count: 0, totalMs: 0, squares: 0 }
  readonly #trend = new BacklogTrend()
  readonly #changes: Changes
  #nextStartAt = -Infinity
  /** The time between ends, lately, while it had work. */
  #gapMs = 0
  #endedAt = Infinity
  /** When starts last had to wait for a probe, or for a flood to drain. That wait proves nothing of a better rank. */
  #blockedAt = -Infinity

  constructor(changes: Changes) {
    this.#changes = changes
  }

  /** Whether it is known to be full, so that a standing queue for it may be refused. */
  protected abstract isSaturated(now: number): boolean
  protected abstract onEnd(run: Run, member: Member, now: number): void

  /** `modestRank` is the rank of a request whose route asks for no more than its share. */
  hasRoom(now: number, modestRank?: number): boolean {
    const isSpared = modestRank !== undefined && this.state === 'limited' && this.#isSparing(modestRank, now)
    if (isSpared) return this.inFlight.size < this.limit * (1 + LIMIT.headroom)
    return this.inFlight.size < this.limit && this.#nextStartAt - now < LIMIT.pacing.burstMs
  }

  isHolding(now: number): boolean {
    return now - this.heldAt < LIMIT.holdingMs
  }

  usedMs(member: Member, rank: number): number {
    return Math.max(member.usedMs[rank] as number, this.#usedMs[rank] as number)
  }

  /** Adds a route, with the requests that it has running. */
  join(route: Route, since: number, now: number): void {
    this.since = Math.min(this.since, since)
    const member = {
      route,
      resource: this,
      joinedAt: now,
      baselineMs: Math.max(1, route.log.usualMs(this.since) ?? this.#meanBaselineMs),
      usedMs: byRank(0),
      waits: new Sample(),
      refusedInRow: 0,
      refused: 0,
      trials: LIMIT.window.samples,
    }
    for (const run of route.log.runs) if (run.tookMs === Infinity) this.inFlight.set(run, member)
    this.members.set(route, member)
    route.memberships.push(member)
    this.#addLatency(member.baselineMs)
    this.activeAt = now
  }

  leave(route: Route): void {
    for (const [run, member] of this.inFlight) if (member.route === route) this.inFlight.delete(run)
    this.members.delete(route)
    route.log.skipPast()
    route.memberships = route.memberships.filter(({ resource }) => resource !== this)
  }

  start(run: Run, member: Member, rank: number, now: number): void {
    if (isDueTrial(member)) member.trials--
    member.refusedInRow = 0
    this.inFlight.set(run, member)
    const chargeMs = Math.min(member.baselineMs, SHARES.mostChargeMs)
    this.#usedMs[rank] = this.usedMs(member, rank)
    member.usedMs[rank] = (this.#usedMs[rank] as number) + chargeMs
    // Requests that start together end together, and all who came between would wait a whole latency.
    this.#nextStartAt =
      Math.max(this.#nextStartAt, now) + chargeMs / Math.ceil(this.limit) / LIMIT.pacing.haste
  }

  end(run: Run, member: Member, isSample: boolean, now: number): void {
    this.inFlight.delete(run)
    this.#gapMs += (Math.max(0, now - Math.max(this.#endedAt, run.startedAt)) - this.#gapMs) / 16
    this.#endedAt = now
    this.#trend.countEnd(LIMIT.holdingMs + this.latencyMs, now)
    if (!isSample) return
    this.#addLatency(run.tookMs)
    this.onEnd(run, member, now)
  }

  /** Ends the last count of those who wait for it, and begins a new one. */
  recount(now: number): void {
    const waiting = this.#waiting[RANKS - 1] as number
    if (waiting === 0 || this.#refuses(RANKS - 1, now)) this.#trend.reset(now)
    this.#trend.observe(waiting + this.inFlight.size)
    this.#waiting.fill(0)
    if (this.state !== 'limited' || this.isFlooded) this.#blockedAt = now
  }

  /** Notes that `count` requests of this rank wait. If it has room for them, something else is the reason. */
  countWaiting(rank: number, count: number, now: number): void {
    if (!this.hasRoom(now)) this.heldAt = now
    for (let each = rank; each < RANKS; each++) (this.#waiting[each] as number) += count
  }

  refuse(member: Member, rank: number, reason: string, now: number): void {
    member.refused++
    member.refusedInRow++
    this.activeAt = now
    const wasShedding = this.#refuses(RANKS - 1, now)
    this.#refusedAt.fill(now, rank)
    if (!wasShedding) this.explain(reason, now)
  }

  pressureOn({ baselineMs }: Member, rank: number, _length: number, now: number): Pressure {
    const waiting = this.#waiting[rank] as number
    const isShedding = this.#refuses(rank, now)
    const isSpared = now - this.#blockedAt < LIMIT.catchUpMs && this.#isSparing(rank + 1, now)
    return {
      waiting,
      clearMs: (waiting + this.inFlight.size) * this.#gapMs,
      burstMs: QUEUE.burstMs.usual,
      serviceMs: baselineMs,
      isSaturated: this.isSaturated(now) && !isSpared,
      isCatchingUp: this.#trend.isShrinking(now),
      isShedding,
    }
  }

  /** Stops counting requests that are stuck, and lets every route go once the resource has been calm for a while. */
  review(now: number): void {
    const { stuckMs } = this
    for (const run of this.inFlight.keys()) if (now - run.startedAt > stuckMs) this.inFlight.delete(run)
    // Every other change has been explained where it was made.
    this.explain(NO_REFUSALS, now)
    if (now - this.activeAt > LIMIT.calmMs + stuckMs && !this.isHolding(now))
      this.open('It has been calm for five seconds.', now)
  }

  stats(heldMs: number, now: number): ResourceStats {
    return { name: this.name, ...this.#status(now), waitMs: Math.max(0, this.waitMs) + heldMs }
  }

  /** To be called after whatever may have changed its state or its limit. */
  explain(reason: string, now: number): void {
    this.#changes.note(this, this.#status(now), reason, now)
  }

  open(reason: string, now: number): void {
    this.#changes.note(this, { state: 'open' }, reason, now)
    this.since = Infinity
    for (const route of this.members.keys()) this.leave(route)
  }

  /** A route has joined with far more running than the limit allows. Until those have drained, its figures mislead. */
  protected get isFlooded(): boolean {
    return this.inFlight.size > 2 * this.limit
  }

  protected get meanMs(): number {
    return this.#latency.totalMs / Math.max(1, this.#latency.count)
  }

  /** The latency at which its requests spend their time. */
  protected get latencyMs(): number {
    const { totalMs, squares } = this.#latency
    return totalMs > 0 ? squares / totalMs : 0
  }

  protected get stuckMs(): number {
    return LIMIT.stuck.plusMs + LIMIT.stuck.times * this.latencyMs
  }

  #status(now: number): Status {
    if (this.members.size === 0) return { state: 'open' }
    return { state: this.#refuses(RANKS - 1, now) ? 'shedding' : this.state, limit: Math.ceil(this.limit) }
  }

  /** Whether it is refusing requests of this rank, or of a better one. */
  #refuses(rank: number, now: number): boolean {
    return now - (this.#refusedAt[rank] ?? -Infinity) < QUEUE.sheddingMs
  }

  #isSparing(rank: number, now: number): boolean {
    return this.#refuses(RANKS - 1, now) && !this.#refuses(rank - 1, now)
  }

  get #meanBaselineMs(): number {
    return [...this.members.values()].reduce((sum, { baselineMs }) => sum + baselineMs / this.members.size, 0)
  }

  #addLatency(ms: number): void {
    const latency = this.#latency
    latency.count += 1 - latency.count / 64
    latency.totalMs += ms - latency.totalMs / 64
    latency.squares += ms ** 2 - latency.squares / 64
  }
}
