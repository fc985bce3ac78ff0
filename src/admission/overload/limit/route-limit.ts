// How many of one route's requests may run at once. There is no limit until they are seen to queue (queueing.ts).
//
//   open ──queueing──> held ──shedding──> calibrating <──> steered ──calm──> open
//
//   held          The crowd may not grow. That costs no throughput, so a burst loses nothing (hold.ts).
//   calibrating   The limit is below the knee, to measure the unloaded latency (calibration.ts).
//   steered       The limit keeps latency a little above that (steering.ts). Starts are spread over time too:
//                 requests that start together end together, and all who come between would wait a whole latency.

import { Calibration } from './calibration.js'
import { Hold } from './hold.js'
import type { ProbeRounds, Prober } from './probe-rounds.js'
import { RunLog } from './run-log.js'
import { Running } from './running.js'
import type { Run } from './slowdown.js'
import { Steering } from './steering.js'
import { Window } from './window.js'

/** A route that has started, held back or refused anyone this lately is taken to do so still. */
const SHEDDING_MS = 500
/** A hold that has kept nobody waiting for this long is draining a burst. */
const WAITING_MS = 20
/** A route that had room to spare this lately is not part of another route's overload. */
const ROOMY_MS = 2000
/** A route that has refused nobody for this long loses its limit. */
const CALM_MS = 5000
/** Starts may come this much faster than the limit implies, and this far ahead of an even spread. */
const SPREAD = { haste: 1.25, burstMs: 20 }

export class RouteLimit implements Prober {
  readonly #rounds: ProbeRounds
  readonly #running = new Running()
  #log = new RunLog()
  #window = new Window(0)
  #hold: Hold | undefined
  #calibration: Calibration | undefined
  #steering: Steering | undefined
  #nextStartAt = -Infinity
  #limitedAt = -Infinity
  #roomyAt = -Infinity
  #shedAt = -Infinity
  #claim = { value: 1, at: -Infinity }

  constructor(rounds: ProbeRounds) {
    this.#rounds = rounds
  }

  get limit(): number {
    return (this.#calibration ?? this.#steering ?? this.#hold)?.limit ?? Infinity
  }

  /** The unloaded latency, or 0 while it is unknown. */
  get serviceMs(): number {
    return this.#steering?.unloadedMs ?? 0
  }

  /** That of the best requests it has lately refused. */
  get claim(): number {
    return this.#claim.value
  }

  get measuring(): boolean {
    return this.#calibration !== undefined && !this.#calibration.probe.baseline
  }

  hasRoom(now: number): boolean {
    this.#review(now)
    const { limit } = this
    if (limit === Infinity) return true
    if (this.#running.count(now) < limit && this.#nextStartAt - now < SPREAD.burstMs) return true
    this.#window.limited = true
    this.#limitedAt = now
    return false
  }

  start(now: number): Run {
    const run = this.#running.start(now)
    if (this.#calibration) this.#calibration.probe.start(run)
    else if (!this.#steering) this.#log.add(run)
    const unloadedMs = this.#steering?.unloadedMs ?? this.#calibration?.guess.unloadedMs
    if (unloadedMs) {
      const gapMs = unloadedMs / Math.ceil(this.limit) / SPREAD.haste
      this.#nextStartAt = Math.max(this.#nextStartAt, now) + gapMs
    }
    return run
  }

  end(run: Run, now: number): void {
    this.#review(now)
    this.#running.end(run, now)
    if (this.limit === Infinity) return
    this.#window.add(run.tookMs)
    const hold = (this.#calibration?.draining ?? true) ? this.#hold : undefined
    hold?.end(run)
    if (hold) this.#rounds.crowdedAt = now
    // In a queue that routes share, one route's requests end in clumps, and its drain proves nothing.
    if (!this.#rounds.hasRivals && hold?.dwindles(this.#running.all, now)) this.#open()
    else if (this.#calibration) this.#calibrate(this.#calibration, now)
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
    if (this.#beginCalibration(now)) this.#rounds.call(now)
  }

  isBusy(now: number): boolean {
    return now - this.#nextStartAt < SHEDDING_MS
  }

  refuses(claim: number, now: number): boolean {
    return this.#claim.value >= claim && now - this.#claim.at < SHEDDING_MS
  }

  /** Whether a line with this claim is part of a wider overload, and so no burst to be borne. */
  isPressed(claim: number, now: number): boolean {
    if (!this.#steering || now - this.#roomyAt < ROOMY_MS) return false
    return this.#rounds.rivalRefuses(this, claim, now)
  }

  probe(now: number): void {
    this.#review(now)
    if (this.#steering && now - this.#limitedAt < SHEDDING_MS)
      this.#calibration ??= new Calibration(this.#steering.guess)
    else if (now - this.#limitedAt < WAITING_MS && this.#beginCalibration(now)) this.#shedAt = now
  }

  /** Moves from `held` to `calibrating` if the hold has kept anyone waiting, and says whether it did. */
  #beginCalibration(now: number): boolean {
    if (!this.#hold || this.#calibration || !this.#window.limited) return false
    const { crowd, usualMs } = this.#hold.onset
    this.#hold.drain(this.#running.all)
    this.#calibration = new Calibration({
      knee: crowd + 1,
      unloadedMs: usualMs,
      throughput: this.#window.throughput(now),
    })
    return true
  }

  /** Moves to and from `open`. */
  #review(now: number): void {
    if (this.#calibration || this.#steering) {
      if (now - this.#shedAt > CALM_MS + 4 * this.serviceMs) this.#open()
      return
    }
    const onset = this.#log.findQueue(this.#running.all, now)
    if (onset && !this.#hold) {
      this.#hold = new Hold(this.#running.all, onset, now)
      this.#window = new Window(now)
      this.#rounds.members.add(this)
    }
    if (!this.#hold) return
    // Requests that move in convoys show their queue only just before each convoy ends.
    if (onset) this.#hold.until = Math.max(this.#hold.until, now + this.#running.longestMs(now))
    else if (now > this.#hold.until) this.#open()
  }

  #open(): void {
    // The log has a gap where it was not kept.
    if (this.#calibration || this.#steering) this.#log = new RunLog()
    this.#hold = this.#calibration = this.#steering = undefined
    this.#rounds.members.delete(this)
  }

  #calibrate(calibration: Calibration, now: number): void {
    const { guess } = calibration
    const rounds = this.#rounds
    // The first backlog, as it drains, shows what the bottleneck can do.
    if (this.#hold && calibration.draining) guess.throughput = this.#window.throughput(now)
    const baseline = calibration.read(now, this.#running.stuckMs, rounds)
    if (!baseline) return
    const knee = guess.throughput * baseline.meanMs
    if (this.#hold?.isRefutedBy(baseline, knee)) this.#open()
    else if (calibration.deepen(baseline, rounds.hasRivals)) rounds.crowdedAt = now
    else if (!rounds.underWay(calibration.probe.beganAt ?? now, now)) {
      // After a slowdown the old throughput would put the knee far too high.
      this.#steering = new Steering(baseline, this.#hold ? knee : Math.min(knee, 1.5 * guess.knee), now)
      this.#hold = this.#calibration = undefined
      this.#window = new Window(now)
    }
  }

  #steer(steering: Steering, now: number): void {
    const window = this.#window
    if (!window.isWhole(steering.spread, now)) return
    this.#window = new Window(now)
    if (!window.limited) {
      if (steering.isUnqueued(window)) this.#roomyAt = now
      return
    }
    const claims = this.#rounds.claims(now)
    steering.steer(window, this.claim, Math.max(this.claim, ...claims), now)
    if (this.#shedAt >= window.since && steering.isStale(claims.length > 1, now)) this.#rounds.call(now)
  }
}
