// A dependency that nobody declared, and that some routes seem to queue for. Rising latency alone proves nothing, so
// their requests are first only delayed while a probe (probe.ts) tests the alarm.
//
//   alarm ──> draining ──> probing <──> limited ──calm──> open
//                 └───────────┴──false alarm──> open
//
// Throughput is counted as work: the baselines of the requests that end, per millisecond. With the dependency full,
// that is the number of requests that it can serve at once, its capacity.

import type { Changes } from '../changes.js'
import { BOUNDS, LIMIT, PROBE, QUEUE } from '../constants.js'
import type { Run } from '../latency/change-point.js'
import type { Onset } from '../latency/onset.js'
import { Sample } from '../latency/sample.js'
import type { Pressure } from '../waiting/standing-queue.js'
import { EXPLANATIONS } from './control-law.js'
import { Controller } from './controller.js'
import {
  finished,
  isComplete,
  isOverlong,
  isRelieved,
  lastStarted,
  type Runs,
  rebase,
  sampleOf,
} from './probe.js'
import { type Congestion, type Member, Resource, type Route } from './resource.js'

type Phase =
  /** Nothing starts, and what ends shows the capacity. `peak` were in flight at the alarm. */
  | { name: 'draining'; since: number; ended: Sample; peak: number }
  /** `before` is what to compare with: the last requests before the alarm. */
  | { name: 'probing'; limit: number; capacity: number; runs: Runs; before: Runs }
  | { name: 'limited'; controller: Controller }

type In<Name> = Extract<Phase, { name: Name }>

export class InferredQueue extends Resource {
  readonly cause = 'latency'
  #phase: Phase
  /** Until a probe has shown that fewer requests are quicker ones. */
  #alarm: { onset: Onset; at: number; waitMs: number } | undefined
  /** How many requests it served at once when it was last limited. A dependency that slows down gains no places. */
  #mostCapacity = Infinity
  /** The requests of all its routes, since these were last compared. */
  #period = { since: 0, waits: new Sample() }

  constructor(onset: Onset, routes: readonly Route[], changes: Changes, now: number) {
    super(changes)
    for (const route of routes) super.join(route, onset.at, now)
    this.#alarm = { onset, at: now, waitMs: 0 }
    this.#phase = this.#draining(now)
    this.explain('Requests have slowed down as a queue would make them.', now)
  }

  /** After the route that it refuses most, which belongs to no other. */
  get name(): string {
    const [worst] = [...this.members.values()].sort((a, b) => b.refused - a.refused)
    return `latency:${worst?.route.name ?? ''}`
  }

  get state(): string {
    return this.#phase.name === 'limited' ? 'limited' : 'probing'
  }

  get limit(): number {
    const phase = this.#phase
    return phase.name === 'draining' ? 0 : phase.name === 'probing' ? phase.limit : phase.controller.limit
  }

  get waitMs(): number {
    const phase = this.#phase
    return phase.name === 'limited' ? phase.controller.waitMs : (this.#alarm?.waitMs ?? 0)
  }

  get congestion(): Congestion | undefined {
    const since = this.#phase.name === 'limited' ? this.#phase.controller.congestedAt : this.#alarm?.onset.at
    return since === undefined ? undefined : { since, waitMs: this.waitMs }
  }

  override join(route: Route, since: number, now: number): void {
    const phase = this.#phase
    const before = this.inFlight.size
    super.join(route, since, now)
    if (phase.name === 'draining') phase.peak += this.inFlight.size - before
    if (phase.name !== 'probing' || !this.isFlooded) return
    // The probe was not as deep as it seemed.
    if (this.#alarm) this.#phase = this.#draining(now)
    else phase.runs = []
    this.explain(`${route.name ?? 'Another route'} slowed down too.`, now)
  }

  override start(run: Run, member: Member, rank: number, now: number): void {
    super.start(run, member, rank, now)
    if (this.#phase.name === 'probing') this.#phase.runs.push([run, member])
  }

  override review(now: number): void {
    super.review(now)
    if (this.#phase.name === 'draining') this.#drain(this.#phase, now)
    else if (this.#phase.name === 'probing') this.#probe(this.#phase, now)
    // Those who wait are near their bound. They are let in, unless they would wait as long inside.
    const alarm = this.#alarm
    if (!alarm || now - alarm.at < PROBE.giveUpMs || now - this.activeAt < QUEUE.sheddingMs) return
    if (alarm.waitMs < BOUNDS.waitMs) this.open('The probe took too long.', now)
  }

  override pressureOn(member: Member, rank: number, length: number, now: number): Pressure {
    const pressure = super.pressureOn(member, rank, length, now)
    if (!this.#alarm) return pressure
    const isSevere = this.#alarm.onset.isSurge && this.#alarm.waitMs > member.baselineMs
    // A flood that came with a surge, and has doubled latency, cannot wait for proof. Only the routes that make it are refused.
    const isFlood = pressure.waiting > QUEUE.floodLength && length * this.members.size >= pressure.waiting
    return { ...pressure, isSaturated: isFlood && isSevere, isShedding: false }
  }

  protected isSaturated(): boolean {
    if (this.#phase.name === 'limited') return this.#phase.controller.reason !== 'no_queue'
    // A later probe is our own doing, so a queue that only it keeps from shrinking does not stand.
    return this.#mostCapacity === Infinity
  }

  protected onEnd({ tookMs }: Run, member: Member, now: number): void {
    const phase = this.#phase
    if (phase.name === 'draining') {
      phase.ended.add(tookMs, member.baselineMs)
      this.#drain(phase, now)
    } else if (phase.name === 'limited') {
      member.waits.add(tookMs, member.baselineMs)
      this.#period.waits.add(tookMs, member.baselineMs)
      const reason = phase.controller.add(tookMs, member.baselineMs, this.heldAt, now)
      if (!reason) return
      this.explain(EXPLANATIONS[reason], now)
      this.#reconsider(phase.controller, now)
    }
  }

  #draining(now: number): Phase {
    return { name: 'draining', since: now, ended: new Sample(), peak: this.inFlight.size }
  }

  #drain({ since, ended, peak }: In<'draining'>, now: number): void {
    const alarm = this.#alarm
    if (!alarm) return
    const capacity = ended.count > 0 ? ended.workMs / Math.max(now - since, ended.baselineMs) : 0
    alarm.waitMs = ended.count > 0 ? ended.waitMs : 0
    // Without a surge the alarm may well be false, and a shallow probe delays less.
    const limit = Math.max(PROBE.leastLimit, PROBE.depth * capacity, alarm.onset.isSurge ? 0 : peak / 3)
    if (this.inFlight.size > limit) return
    // A queue moves. Requests that never ended were stuck.
    if (ended.count < (peak - limit) / 2) this.open('The slow requests are stuck, not queued.', now)
    else this.#beginProbe(limit, capacity, lastStarted(this.members.values(), Math.ceil(peak / 2)), now)
  }

  #beginProbe(limit: number, capacity: number, before: Runs, now: number): void {
    this.#phase = { name: 'probing', limit: Math.max(1, Math.round(limit)), capacity, runs: [], before }
    const purpose = this.#alarm ? 'see if they get quicker' : 'measure their latency with no queue'
    this.explain(`Fewer requests run at once, to ${purpose}.`, now)
  }

  #probe(phase: In<'probing'>, now: number): void {
    const { before } = phase
    // While the earlier requests have not ended either, a slow one is not stuck.
    const runs = finished(phase.runs, Math.max(this.stuckMs, sampleOf(before, now).meanMs || 0), now)
    const sample = sampleOf(runs, now)
    const relief = before.length > 0 && isRelieved(phase.runs, before, now)
    const elapsedMs = now - (runs[0]?.[0].startedAt ?? now)
    if (this.#alarm && !relief) {
      if (relief === false || isOverlong(sample, elapsedMs))
        this.open('Running fewer at once made them no quicker.', now)
    } else if (runs.length > PROBE.samples.least && isComplete(sample, elapsedMs))
      this.#conclude(phase, runs, sample, relief === true, now)
  }

  /** Probes deeper while the dependency is still full or latency still falls, and otherwise sets the limit. */
  #conclude(phase: In<'probing'>, runs: Runs, sample: Sample, isRelieved: boolean, now: number): void {
    this.#alarm = undefined
    const throughput = (phase.limit * sample.baselineMs) / sample.meanMs
    const isStillFull = throughput > PROBE.stillFull * phase.capacity && phase.limit > PROBE.leastLimit
    const isFull = isStillFull || (isRelieved && sample.waitMs > sample.targetMs)
    if (isFull && phase.limit > 1) this.#beginProbe(Math.floor(phase.limit / 2), throughput, [], now)
    else {
      // By the new baselines. The old figure lags behind a dependency that has slowed down.
      const capacity = Math.max(phase.limit, (phase.capacity * sample.meanMs) / sample.baselineMs)
      rebase(this.members.values(), runs, now)
      this.#period = { since: now, waits: new Sample() }
      this.#phase = {
        name: 'limited',
        controller: new Controller(sample, Math.min(capacity, this.#mostCapacity), now),
      }
      this.explain('Fewer requests at once were quicker, so they queue for something.', now)
    }
  }

  #reconsider(controller: Controller, now: number): void {
    if (now - this.activeAt > QUEUE.sheddingMs || this.isFlooded) return
    if (controller.isStale(now)) this.#measureAgain(controller, 1, now)
    else if (controller.reason === 'short_queue') this.#releaseDoubtful(controller, now)
  }

  /** `share` is how much of the work remains. */
  #measureAgain({ limit, capacity, throughput }: Controller, share: number, now: number): void {
    this.#mostCapacity = Math.max(capacity, throughput)
    const inUse = share * Math.min(limit, throughput)
    this.#beginProbe(Math.max(PROBE.leastLimit, PROBE.depth * inUse), share * throughput, [], now)
  }

  /**
   * Two dependencies that filled at the same moment look like one. The sign is routes that are refused though they
   * hardly wait. If they ask for enough to fill a queue of their own, they are let go.
   */
  #releaseDoubtful(controller: Controller, now: number): void {
    const { since, waits: all } = this.#period
    if (now - since < PROBE.compareEveryMs + 2 * all.meanMs) return
    this.#period = { since: now, waits: new Sample() }
    const compared = [...this.members.values()].filter(({ waits }) => waits.count >= LIMIT.window.samples)
    const hardlyMs = all.waitMs / 5
    const doubtful = compared.filter(({ waits }) => waits.waitMs + 2 * waits.errorMs < hardlyMs)
    const askedMs = doubtful.reduce((sum, { refused, baselineMs }) => sum + refused * baselineMs, 0)
    const workMs = doubtful.reduce((sum, { waits }) => sum + waits.workMs, 0)
    for (const member of compared) {
      // A route that has no room of its own would otherwise never be compared again.
      if (member.waits.waitMs - member.waits.errorMs < hardlyMs) member.trials = LIMIT.window.samples
      member.waits = new Sample()
    }
    const isWaiting = all.waitMs > controller.probe.targetMs / 2
    if (!isWaiting || askedMs < ((now - controller.since) * controller.throughput) / 2) return
    for (const { route } of doubtful) this.leave(route)
    this.explain('Routes that seem to queue for something else were let go.', now)
    this.#measureAgain(controller, 1 - workMs / all.workMs, now)
  }
}
