// Keeps the event loop's turns short and the kernel's queues empty, so that a backlog waits where it can be
// seen, ranked and refused. Work may start while all three hold:
//
//   1. work started in this turn, counting the CPU it will use after its awaits  <  TURN_MS
//   2. CPU promised to started work, less the time that has passed since         <  TURN_MS
//   3. the loop is not in intake
//
// Intake: libuv accepts one connection per turn, so a busy loop can look punctual while its accept queue
// overflows. Now and then all starts pause until two turns in a row bring no request.

import { type Clock, systemClock } from '../clock.js'

const TURN_MS = 8
/** A new connection takes two turns to become a request. */
const QUIET_TURNS = 2
const LONGEST_INTAKE_MS = 50
/** The time between intakes: short while they find a backlog, long while they only interrupt. */
const INTAKE_EVERY_MS = { least: 8, most: 128 }
/** An intake in which this many idle turns each brought a request has found a backlog. */
const BACKLOG_TURNS = 4
const IDLE_TURN_MS = 0.5

/** Taken at import, so that a test's fake timers cannot stop the turns. */
const immediate = globalThis.setImmediate

export class EventLoop {
  /** Counts the turns watched so far. */
  turn = 0
  /** While true a callback is due in every turn, so the loop cannot sleep and elapsed time is CPU time. */
  watching = false
  readonly #nextTurn: () => void
  #turnBeganAt = 0
  #lastEventAt = 0
  #startedMs = 0
  #promisedUntil = -Infinity
  #arrived = false
  #told = false
  #quietTurns = 0
  #caughtUpAt = 0
  #intakeEveryMs = INTAKE_EVERY_MS.least
  #intake: { spentMs: number; backlogTurns: number } | undefined

  /** `onTurn` is called once in each watched turn, after the sockets have been read, and says whether it started work. */
  constructor(clock: Clock, onTurn: (now: number) => boolean) {
    const endTurn = (): void => {
      const now = clock.now()
      this.#endTurn(now)
      const started = onTurn(now)
      if (started || this.#quietTurns < QUIET_TURNS) this.#nextTurn()
      else this.watching = false
    }
    const real = clock === systemClock && immediate
    this.#nextTurn = real ? () => immediate(endTurn) : () => clock.after(0, endTurn)
  }

  /** Notes that code ran just now. Returns the CPU time since the last such note, if that is known. */
  touch(now: number): number | undefined {
    const sinceMs = now - this.#lastEventAt
    this.#lastEventAt = now
    if (this.watching) return sinceMs
    this.watching = true
    this.#turnBeganAt = this.#caughtUpAt = now
    this.#startedMs = 0
    this.#nextTurn()
    return undefined
  }

  /** Notes a request, which may have come on a new connection unless `see` is telling. */
  arrive(now: number): void {
    this.#arrived ||= !this.#told
    this.touch(now)
  }

  /** Tells of a request's connection. Those kept alive are all read in one turn, and need no intake. */
  see(firstOnConnection: boolean): void {
    this.#told = true
    this.#arrived ||= firstOnConnection
  }

  /** Whether a request that has waited may start. */
  hasRoom(now: number): boolean {
    return !this.#intake && this.#startedMs < TURN_MS && this.#promisedUntil - now < TURN_MS
  }

  /** Whether a request may start as it arrives. Nobody times those, so the turn's age stands in. */
  hasRoomAtOnce(now: number): boolean {
    return this.turnAgeMs(now) < TURN_MS && this.hasRoom(now)
  }

  turnAgeMs(now: number): number {
    return now - this.#turnBeganAt
  }

  /** Counts CPU that started work will use once it resumes. */
  promise(ms: number, now: number): void {
    this.#startedMs += ms
    this.#promisedUntil = Math.max(this.#promisedUntil, now) + ms
  }

  /** Counts CPU that a start has just used. */
  spend(ms: number, now: number): void {
    this.#startedMs += ms
    this.touch(now)
  }

  #endTurn(now: number): void {
    const tookMs = this.turnAgeMs(now)
    const intake = this.#intake
    this.#quietTurns = this.#arrived ? 0 : this.#quietTurns + 1
    if (intake) {
      // A long turn was mostly handlers resuming.
      intake.spentMs += Math.min(tookMs, IDLE_TURN_MS)
      if (this.#arrived && tookMs < IDLE_TURN_MS) intake.backlogTurns++
    }
    if (this.#quietTurns >= QUIET_TURNS) this.#catchUp(now)
    // Still behind: one turn of work, so that a flood of connections cannot stop it all, and then more intake.
    else if (intake && intake.spentMs > LONGEST_INTAKE_MS) this.#intake = undefined
    else if (now - this.#caughtUpAt > this.#intakeEveryMs) this.#intake ??= { spentMs: 0, backlogTurns: 0 }
    this.turn++
    this.#turnBeganAt = this.#lastEventAt = now
    this.#startedMs = 0
    this.#arrived = false
  }

  #catchUp(now: number): void {
    this.#caughtUpAt = now
    if (!this.#intake) return
    const { least, most } = INTAKE_EVERY_MS
    const factor = this.#intake.backlogTurns >= BACKLOG_TURNS ? 1 / 4 : 2
    this.#intakeEveryMs = Math.min(most, Math.max(least, this.#intakeEveryMs * factor))
    this.#intake = undefined
  }
}
