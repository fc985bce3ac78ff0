// How many of one route's requests may run at once. There is no limit until they are seen to queue.
//
//   open ──queueing──> held ──shedding──> probing <──> steered ──calm──> open
//
//   held      The crowd may not grow. That costs no throughput, so a burst or a false alarm loses nothing.
//   probing   The limit is below the knee, to measure the unloaded latency (probe.ts).
//   steered   The limit keeps latency a little above that (steering.ts).

import { Probe } from './probe.js'
import type { ProbeRounds, Prober } from './probe-rounds.js'
import type { Run } from './queueing.js'
import { RunLog } from './run-log.js'
import { Running } from './running.js'
import { Steering, Window } from './steering.js'

/** A probe runs at this share of the knee. */
const PROBE_DEPTH = 0.7
/** A route that has refused nobody for this long loses its limit. */
const CALM_MS = 5000
/** Starts may come this much faster than the limit implies, and this far ahead of an even spread. */
const SPREAD = { haste: 1.25, burstMs: 20 }

export class RouteLimit implements Prober {
  limit = Infinity
  readonly #rounds: ProbeRounds
  readonly #running = new Running()
  #log = new RunLog()
  #window = new Window(0)
  #probe: Probe | undefined
  #steering: Steering | undefined
  #nextStartAt = -Infinity
  #shedAt = -Infinity
  #claim = { value: 1, at: -Infinity }

  constructor(rounds: ProbeRounds) {
    this.#rounds = rounds
  }

  /** The unloaded latency, or 0 while it is unknown. */
  get serviceMs(): number {
    return this.#steering?.unloadedMs ?? 0
  }

  get measuring(): boolean {
    return this.#probe !== undefined && !this.#probe.baseline
  }

  hasRoom(now: number): boolean {
    if (!this.#steering && !this.#probe) this.#watch(now)
    else if (now - this.#shedAt > CALM_MS + 4 * this.serviceMs) this.#open()
    if (this.limit === Infinity) return true
    if (this.#running.count(now) < this.limit && this.#nextStartAt - now < SPREAD.burstMs) return true
    this.#window.limited = true
    return false
  }

  start(now: number): Run {
    const run = this.#running.start(now)
    if (this.#probe) this.#probe.start(run)
    else if (!this.#steering) this.#log.add(run)
    if (this.#steering) {
      this.#nextStartAt =
        Math.max(this.#nextStartAt, now) + this.serviceMs / Math.ceil(this.limit) / SPREAD.haste
    }
    return run
  }

  end(run: Run, now: number): void {
    this.#running.end(run, now)
    if (this.limit === Infinity) return
    const window = this.#window
    window.runs++
    window.totalMs += run.tookMs
    if (this.#probe) this.#readProbe(this.#probe, now)
    else if (this.#steering && window.isWhole(now)) {
      this.#window = new Window(now)
      if (!window.limited) return
      this.#steering.steer(window, this.#claim.value, now)
      this.limit = this.#steering.limit
      if (this.#shedAt >= window.since && this.#steering.isStale(now)) this.#rounds.call(now)
    }
  }

  /**
   * Notes that a request was refused. `claim` multiplies the slack: of routes that share a dependency, the
   * one that bears the longest queue gets the most of it.
   */
  shed(claim: number, now: number): void {
    if (claim >= this.#claim.value || now - this.#claim.at > 1000) this.#claim = { value: claim, at: now }
    this.#shedAt = now
    if (this.#steering || this.#probe || !this.#window.limited) return
    const crowd = this.#log.queueingCrowd(this.#running.all, now)
    if (crowd === undefined) return
    this.#rounds.call(now)
    this.#rounds.members.add(this)
    this.#beginProbe(crowd + 1, undefined)
  }

  probe(now: number): void {
    if (now - this.#shedAt > CALM_MS + 4 * this.serviceMs) this.#open()
    else if (this.#steering && !this.#probe) this.#beginProbe(this.#steering.knee, this.#steering.throughput)
  }

  #watch(now: number): void {
    const queueing = this.#log.queueingCrowd(this.#running.all, now) !== undefined
    if (queueing === this.limit < Infinity) return
    this.limit = queueing ? this.#running.all : Infinity
    this.#window = new Window(now)
  }

  #open(): void {
    this.limit = Infinity
    this.#probe = this.#steering = undefined
    this.#log = new RunLog()
    this.#window = new Window(0)
    this.#rounds.members.delete(this)
  }

  #beginProbe(knee: number, fullThroughput: number | undefined): void {
    this.limit = Math.max(1, Math.floor(PROBE_DEPTH * knee))
    this.#probe = new Probe(fullThroughput)
  }

  #readProbe(probe: Probe, now: number): void {
    // The first probe waits for the backlog to drain, which shows what the bottleneck can do.
    if (probe.beganAt === undefined && !this.#steering && this.#running.count(now) >= this.limit - 1)
      probe.drained(this.#window, now)
    const baseline = probe.read(now, this.#running.stuckMs)
    if (!baseline) return
    const full = probe.fullThroughput ?? this.#window.throughput(now)
    if (this.limit > 1 && this.limit / baseline.meanMs > 0.9 * full) return this.#beginProbe(this.limit, full)
    if (this.#rounds.underWay(probe.beganAt ?? now, now)) return
    this.#probe = undefined
    this.#steering = new Steering(
      baseline,
      full,
      now,
      this.#steering ? (this.limit + 1) / PROBE_DEPTH : Infinity,
    )
    this.limit = this.#steering.limit
    this.#window = new Window(now)
  }
}
