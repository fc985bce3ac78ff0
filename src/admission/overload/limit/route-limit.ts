// How many of one route's requests may run at once. There is no limit until they are seen to queue.
//
//   open ──queueing──> held ──shedding──> probing <──> steered ──calm──> open
//
//   held      The crowd may not grow. That costs no throughput, so a burst or a false alarm loses nothing.
//   probing   The limit is below the knee, to measure the unloaded latency (probe.ts).
//   steered   The limit keeps latency a little above that (steering.ts). Starts are spread over time too:
//             requests that start together end together, and all who come between would wait a whole latency.

import { type Baseline, Probe } from './probe.js'
import type { ProbeRounds, Prober } from './probe-rounds.js'
import { RunLog } from './run-log.js'
import { Running } from './running.js'
import type { Run } from './slowdown.js'
import { Steering } from './steering.js'
import { Window } from './window.js'

/** A probe runs at this share of the knee. */
const PROBE_DEPTH = 0.7
/** If the knee turns out to be this near the crowd that was held, nothing was queueing. */
const FALSE_ALARM = 0.8
/** A route that has refused nobody for this long loses its limit. */
const CALM_MS = 5000
/** A route that has refused anyone this lately is taken to be shedding still. */
const SHEDDING_MS = 500
/** Starts may come this much faster than the limit implies, and this far ahead of an even spread. */
const SPREAD = { haste: 1.25, burstMs: 20 }

export class RouteLimit implements Prober {
  limit = Infinity
  readonly #rounds: ProbeRounds
  readonly #running = new Running()
  #log = new RunLog()
  #window = new Window(0)
  /** With the crowd at which the queue began. */
  #hold: { crowd: number; until: number } | undefined
  #probe: Probe | undefined
  #steering: Steering | undefined
  /** Requests per millisecond with the bottleneck full, which a probe has to stay below. */
  #fullThroughput = 0
  #draining = false
  #heldAt = 0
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
    else if (this.#isCalm(now)) this.#open()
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
      const gapMs = this.serviceMs / Math.ceil(this.limit) / SPREAD.haste
      this.#nextStartAt = Math.max(this.#nextStartAt, now) + gapMs
    }
    return run
  }

  end(run: Run, now: number): void {
    if (!this.#steering && !this.#probe) this.#watch(now)
    this.#running.end(run, now)
    if (this.limit === Infinity) return
    this.#window.add(run.tookMs)
    if (this.#probe) this.#readProbe(this.#probe, now)
    else if (this.#steering) this.#steer(this.#steering, now)
  }

  /**
   * Notes that a request was refused. `claim` multiplies the slack: of routes that share a dependency, the
   * one that bears the longest queue gets the most of it.
   */
  shed(claim: number, now: number): void {
    if (claim >= this.#claim.value || now - this.#claim.at > SHEDDING_MS)
      this.#claim = { value: claim, at: now }
    this.#shedAt = now
    if (!this.#hold || !this.#window.limited) return
    const { crowd } = this.#hold
    this.#hold = undefined
    this.#heldAt = this.limit
    this.#rounds.call(now)
    this.#rounds.members.add(this)
    this.#fullThroughput = this.#window.throughput(now)
    this.#probeAt(PROBE_DEPTH * (crowd + 1))
    this.#draining = true
  }

  probe(now: number): void {
    if (this.#isCalm(now)) this.#open()
    else if (this.#steering && !this.#probe && now - this.#shedAt < SHEDDING_MS) {
      this.#fullThroughput = this.#steering.throughput
      this.#probeAt(PROBE_DEPTH * this.#steering.knee)
    }
  }

  #isCalm(now: number): boolean {
    return now - this.#shedAt > CALM_MS + 4 * this.serviceMs
  }

  #watch(now: number): void {
    const crowd = this.#log.queueingCrowd(this.#running.all, now)
    if (crowd !== undefined) {
      if (!this.#hold) {
        this.limit = this.#running.all
        this.#window = new Window(now)
      }
      // Requests that move in convoys show their queue only just before each convoy ends.
      this.#hold = { crowd, until: Math.max(this.#hold?.until ?? 0, now + this.#running.longestMs(now)) }
    } else if (this.#hold && now > this.#hold.until) {
      this.#hold = undefined
      this.limit = Infinity
    }
  }

  #open(): void {
    this.limit = Infinity
    this.#probe = this.#steering = undefined
    this.#log = new RunLog()
    this.#window = new Window(0)
    this.#rounds.members.delete(this)
  }

  #probeAt(limit: number): void {
    this.limit = Math.max(1, Math.floor(limit))
    this.#probe = new Probe()
  }

  #readProbe(probe: Probe, now: number): void {
    // The first probe has to wait for the backlog to drain, which shows what the bottleneck can do.
    this.#draining &&= probe.beganAt === undefined
    if (this.#draining) this.#fullThroughput = this.#window.throughput(now)
    probe.read(now, this.#running.stuckMs)
    if (!probe.baseline) return
    const throughput = this.limit / probe.baseline.meanMs
    if (this.limit > 1 && throughput > 0.9 * this.#fullThroughput) {
      this.#fullThroughput = Math.max(this.#fullThroughput, 0.9 * throughput)
      this.#probeAt(this.limit / 2)
    } else if (!this.#rounds.underWay(probe.beganAt ?? now, now)) this.#settle(probe.baseline, now)
  }

  #settle(baseline: Baseline, now: number): void {
    const knee = this.#fullThroughput * baseline.meanMs
    if (!this.#steering && knee > FALSE_ALARM * this.#heldAt) {
      this.#open()
      return
    }
    // After a slowdown the old throughput would put the knee far too high.
    this.#steering = new Steering(baseline, this.#steering ? Math.min(knee, 2 * (this.limit + 1)) : knee, now)
    this.#probe = undefined
    this.limit = this.#steering.limit
    this.#window = new Window(now)
  }

  #steer(steering: Steering, now: number): void {
    const window = this.#window
    if (!window.isWhole(steering.spread, now)) return
    this.#window = new Window(now)
    if (!window.limited) return
    steering.steer(window, this.#claim.value, now)
    this.limit = steering.limit
    if (this.#shedAt >= window.since && steering.isStale(now)) this.#rounds.call(now)
  }
}
