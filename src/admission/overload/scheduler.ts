// Starts a request when both the event loop and its route have room, and until then keeps it in a line. The
// best rank goes first, and among equals the route that has used least CPU. Every wait ends: by a start, a
// refusal, the caller's signal or LONGEST_WAIT_MS. Each caller resumes in its own async context.

import type { Clock } from '../clock.js'
import { HeldPermit } from '../entry.js'
import type { Entry, MaybePromise, Permit, Refusal, Stats, Ticket } from '../gate.js'
import type { Tally } from '../tally.js'
import { waiter } from '../waiter.js'
import { EventLoop } from './event-loop.js'
import { Lane } from './lane.js'
import { ProbeRounds } from './limit/probe-rounds.js'
import type { Line } from './line.js'

export const LONGEST_WAIT_MS = 5000
export const MOST_WAITING = 4096
/** Routes beyond these share one lane. */
const MOST_ROUTES = 1024
/** How often the lines are looked at while nothing else happens. */
const POLL_MS = 1
/** Enough for a started caller to get from its `await` into its handler. */
const MICROTASKS_TO_START = 8
/** A dry run cannot wait to find out, so it calls a turn this long an overload. */
const DRY_RUN_TURN_MS = 250
/** A route that uses this much CPU after its last await can fill the loop with it. */
const HEAVY_TAIL_MS = 0.25
/** Past this, handing slots over would keep the sockets waiting. */
const LONG_TURN_MS = 40
const LONG_WAIT_MS = 50
const BUSY = { reason: 'server_busy' } as const

interface Waiting {
  ticket: Ticket | undefined
  since: number
  finish(entry: MaybePromise<Entry>): void
}

export class Scheduler {
  readonly name: string
  readonly perKey = false
  readonly #clock: Clock
  readonly #tally: Tally
  readonly #loop: EventLoop
  readonly #lanes = new Map<string | undefined, Lane<Waiting>>()
  /** The lanes in which anyone waits, and some that have emptied in this turn. */
  readonly #busy = new Set<Lane<Waiting>>()
  readonly #rounds = new ProbeRounds()
  /** The `spentMs` of the lane served last. A lane that was idle starts from here, with no credit saved up. */
  #spentMs = 0
  #pauseAsked = false
  #dispatching = false
  #polling = false

  constructor(clock: Clock, tally: Tally) {
    this.name = tally.gate
    this.#clock = clock
    this.#tally = tally
    this.#loop = new EventLoop(clock, (now) => this.#onTurn(now))
  }

  enter(ticket?: Ticket): MaybePromise<Entry> {
    const now = this.#clock.now()
    const lane = this.#lane(ticket?.route)
    const line = lane.lineFor(ticket, now)
    this.#loop.arrive(now)
    if (ticket?.dryRun) {
      const fits = this.#loop.turnAgeMs(now) < DRY_RUN_TURN_MS && lane.limit.hasRoom(now)
      return fits ? this.#start(lane, line, now) : this.#tally.refuse(ticket, BUSY)
    }
    const first = this.#tally.waiting === 0 || (lane.rank < 0 && !this.#next(now))
    if (first && this.#loop.hasRoomAtOnce(now) && lane.limit.hasRoom(now)) return this.#start(lane, line, now)
    return line.full ? this.#turnAway(lane, line, now) : this.#wait(lane, line, ticket, now)
  }

  refuseAtOnce(route: string | undefined): Refusal | undefined {
    if (this.#tally.waiting === 0) return undefined
    const now = this.#clock.now()
    const lane = this.#lane(route)
    const line = lane.lineFor(undefined, now)
    if (!line.full) return undefined
    this.#loop.arrive(now)
    return this.#turnAway(lane, line, now)
  }

  see(firstOnConnection: boolean): void {
    this.#loop.see(firstOnConnection)
  }

  /**
   * Node runs timers for as long as any is due by a clock that each answer and each new timer brings up to
   * date. Handlers that compute after a timer would so run on until none is left, and then the CPU would idle
   * for a whole await. With their answers and successors held to the end of the turn, they run in overlapping shifts.
   */
  pause(): Promise<void> | undefined {
    if (!this.#pauseAsked) return undefined
    this.#pauseAsked = false
    return this.#loop.afterPoll()
  }

  stats(): Stats {
    return this.#tally.stats()
  }

  #lane(route: string | undefined): Lane<Waiting> {
    let lane = this.#lanes.get(route)
    if (lane) return lane
    if (route !== undefined && this.#lanes.size >= MOST_ROUTES) return this.#lane(undefined)
    lane = new Lane(this.#rounds)
    this.#lanes.set(route, lane)
    return lane
  }

  #start(lane: Lane<Waiting>, line: Line<Waiting>, now: number): Permit {
    const run = lane.limit.start(now)
    lane.started(line, now)
    this.#loop.start(lane.tailMs, now)
    this.#tally.hold()
    return new HeldPermit(() => {
      const endedAt = this.#clock.now()
      const cpuMs = this.#loop.touch(endedAt)
      // With nothing between its start and its end, the request never awaited and has no tail.
      if (cpuMs !== undefined) lane.measureTail(cpuMs < endedAt - now ? cpuMs : 0)
      lane.limit.end(run, endedAt)
      this.#tally.leave()
      if (this.#tally.waiting === 0) return
      // A dependency's slot is handed over at once. The CPU's is not: see `pause`.
      if (lane.tailMs >= HEAVY_TAIL_MS) this.#pauseAsked = true
      else if (this.#loop.turnAgeMs(endedAt) < LONG_TURN_MS) this.#dispatch(endedAt)
    })
  }

  #turnAway(lane: Lane<Waiting>, line: Line<Waiting>, now: number): Refusal {
    lane.shed(line, now)
    this.#loop.refuse(now)
    return this.#tally.refuse(undefined, BUSY)
  }

  #wait(lane: Lane<Waiting>, line: Line<Waiting>, ticket: Ticket | undefined, now: number) {
    // A layer's signal is a getter that costs more than a refusal. It is read only after a long wait.
    const signal = ticket && Object.hasOwn(ticket, 'signal') ? ticket.signal : undefined
    if (signal?.aborted) return Promise.reject(signal.reason)
    if (this.#tally.waiting >= MOST_WAITING) this.#makePlace(now)
    const { result, finish } = waiter<MaybePromise<Entry>>({
      clock: this.#clock,
      ms: LONGEST_WAIT_MS,
      signal,
      timedOut: () => {
        this.#tally.timeouts++
        this.#refuse(line, waiting)
      },
      aborted: () => this.#leave(line, waiting),
    })
    const waiting: Waiting = { ticket, since: now, finish }
    line.join(waiting, now)
    this.#tally.waiting++
    lane.spentMs = Math.max(lane.spentMs, this.#spentMs)
    this.#busy.add(lane)
    return result as Promise<Entry>
  }

  /** The longest line pays, whatever its rank: it is the one that has filled the place up. */
  #makePlace(now: number): void {
    const line = [...this.#busy].flatMap((lane) => lane.lines).reduce((a, b) => (b.length > a.length ? b : a))
    this.#refuse(line, line.oldest as Waiting)
    line.shed(now)
  }

  #leave(line: Line<Waiting>, waiting: Waiting): void {
    line.leave(waiting)
    this.#tally.waiting--
  }

  readonly #refuse = (line: Line<Waiting>, waiting: Waiting): void => {
    this.#leave(line, waiting)
    waiting.finish(this.#tally.refuse(undefined, BUSY))
  }

  #onTurn(now: number): boolean {
    for (const lane of this.#busy) {
      if (lane.shedOverdue(now, this.#refuse)) this.#loop.refuse(now)
      if (lane.rank < 0) this.#busy.delete(lane)
    }
    if (this.#tally.waiting === 0) return false
    this.#poll()
    return this.#dispatch(now)
  }

  #poll(): void {
    if (this.#polling) return
    this.#polling = true
    this.#clock.after(POLL_MS, () => {
      this.#polling = false
      if (this.#tally.waiting > 0) this.#loop.touch(this.#clock.now())
    })
  }

  /** The lane to serve next, of those that have both a waiter and room for it. */
  #next(now: number): Lane<Waiting> | undefined {
    let best: Lane<Waiting> | undefined
    for (const lane of this.#busy) {
      const { rank } = lane
      if (rank < 0 || !lane.limit.hasRoom(now)) continue
      if (!best || (rank - best.rank || lane.spentMs - best.spentMs) < 0) best = lane
    }
    return best
  }

  /** Returns whether anything starts. */
  #dispatch(now: number): boolean {
    if (!this.#dispatching && this.#loop.hasRoom(now) && this.#next(now)) void this.#startWhileRoom()
    return this.#dispatching
  }

  async #startWhileRoom(): Promise<void> {
    this.#dispatching = true
    // Refusals and answers that are under way go out first, and are not charged to the next to start.
    await microtasks()
    let now = this.#clock.now()
    for (let lane = this.#next(now); lane && this.#loop.hasRoom(now); lane = this.#next(now)) {
      const startedAt = now
      const line = lane.lines[lane.rank] as Line<Waiting>
      const waiting = line.oldest as Waiting
      this.#leave(line, waiting)
      const signal = now - waiting.since > LONG_WAIT_MS ? waiting.ticket?.signal : undefined
      waiting.finish(signal?.aborted ? Promise.reject(signal.reason) : this.#start(lane, line, now))
      await microtasks()
      now = this.#clock.now()
      this.#loop.spend(now - startedAt, now)
      this.#spentMs = lane.spentMs
      lane.spentMs += now - startedAt + lane.tailMs
    }
    this.#dispatching = false
  }
}

async function microtasks(): Promise<void> {
  for (let count = 0; count < MICROTASKS_TO_START; count++) await undefined
}
