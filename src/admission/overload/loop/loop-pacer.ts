// Keeps the event loop's turns short and the kernel's queues empty, so that a backlog waits where it can be
// seen, ranked and refused. Work may start while all three hold:
//
//   1. the starts of this turn have used less than LOOP.turnMs
//   2. the CPU promised to earlier starts, for after their awaits, is covered by the time that has passed
//   3. the loop is not catching up on connections
//
// libuv accepts one connection per turn, so a busy loop can look punctual while its accept queue overflows. Now and
// then all starts therefore pause until two turns in a row bring no new connection. Cheap work goes on, in longer turns.

import { CPU, LOOP, QUEUE } from '../constants.js'
import { MeanCost, type RouteCost } from './cpu-cost.js'
import type { EventLoop } from './event-loop.js'

export class LoopPacer {
  readonly #loop: EventLoop
  readonly #onTurn: (now: number) => boolean
  /** What it costs to read a request and refuse or queue it. */
  readonly #overhead = new MeanCost()
  /**
   * CPU that shows only as long turns, such as work between two awaits. A start and an end count as half a request each:
   * starts alone would understate it while they outrun ends, and ends alone would overstate it on a slow route.
   */
  readonly #hidden = new MeanCost()
  #cpuReading = { ms: 0, at: 0 }
  #longestTurn = { ms: 0, at: 0 }
  /** While true a callback is due in every turn, so the loop cannot sleep and elapsed time is CPU time. */
  #isWatching = false
  /** The next timer of `wake`. Only one that is awaited keeps the process alive. */
  #timer: { dueAt: number; isAwaited: boolean } | undefined
  /** `isTimed` is false if something began that nobody timed, so that the length says nothing of hidden work. */
  readonly #turn = { beganAt: 0, spentMs: 0, refusingMs: 0, ends: 0, isTimed: true, hasNewConnection: false }
  /** With no request running, a long turn is no handler's work. */
  #running = 0
  #touchedAt = 0
  /** The last arrival, if nothing has started or ended since. */
  #arrivedAt = -Infinity
  #promisedUntil = -Infinity
  #refusedAt = -Infinity
  #seesConnections = false
  /** Of recent requests, those that came on a new connection. */
  #newShare = 0
  #quietTurns = 0
  #caughtUpAt = 0
  /** Whether starts are paused to accept connections, and for how long they have been. */
  #isAccepting = false
  #acceptingMs = 0

  /** `onTurn` is called once in each watched turn, after the sockets have been read, and says whether it started work. */
  constructor(loop: EventLoop, onTurn: (now: number) => boolean) {
    this.#loop = loop
    this.#onTurn = onTurn
  }

  /** Has another turn watched soon, and notices if the loop is kept busy until then. Sooner if anyone waits. */
  wake(isAwaited: boolean, now: number): void {
    if (this.#timer && (this.#timer.isAwaited || !isAwaited)) return
    const ms = isAwaited ? LOOP.timerMs : LOOP.sampleEveryMs
    const timer = { dueAt: now + ms, isAwaited }
    this.#timer = timer
    const onTime = (): void => {
      this.#touch(this.#loop.now())
      if (this.#timer === timer) this.#timer = undefined
    }
    this.#loop.after(ms, onTime, { background: !isAwaited })
  }

  /** Notes a request. Unless `onArrival` is being told, any may have come on a new connection. */
  arrive(now: number): void {
    const turn = this.#turn
    turn.hasNewConnection ||= !this.#seesConnections
    if (this.#isWatching && this.#arrivedAt > turn.beganAt) {
      turn.refusingMs += now - this.#arrivedAt
      this.#overhead.add(now - this.#arrivedAt, now)
    }
    this.#arrivedAt = now
    this.#touch(now)
  }

  onArrival(isNewConnection: boolean): void {
    this.#seesConnections = true
    this.#newShare += (Number(isNewConnection) - this.#newShare) / 64
    this.#turn.hasNewConnection ||= isNewConnection
  }

  /** Whether a request that has waited may start. */
  hasRoom(isCheap: boolean, now: number): boolean {
    const { spentMs } = this.#turn
    const isFree = isCheap ? spentMs < LOOP.longTurnMs : !this.#isAccepting && spentMs < LOOP.turnMs
    return isFree && this.#promisedUntil - now < LOOP.timerMs
  }

  /** Whether a request may start as it arrives. Nobody times those, so the turn's age stands in. */
  hasRoomAtOnce(now: number): boolean {
    return this.turnAgeMs(now) < LOOP.turnMs && this.hasRoom(false, now)
  }

  /** Whether work costs so little beside a refusal that holding it back gains little. */
  isCheap(ms: number): boolean {
    const { refusals, leastMs, mostMs } = CPU.cheap
    return ms < leastMs || ms < Math.min(mostMs, refusals * this.#overhead.ms)
  }

  isCheapRoute({ head, tail }: RouteCost): boolean {
    return this.isCheap(Math.max(head.ms, tail.ms))
  }

  /** The CPU that refusing a request would save. */
  savedMs({ head, tail }: RouteCost): number {
    return Math.max(0, head.ms + Math.max(tail.ms, this.#hidden.ms) - this.#overhead.ms)
  }

  /** Whether most requests come on new connections. */
  get isConnecting(): boolean {
    return this.#newShare > 0.5
  }

  /** How late the loop has lately been, at worst. Any request may have lost that much with no queue to blame. */
  lagMs(now: number): number {
    const { ms, at } = this.#longestTurn
    return Math.max(this.turnAgeMs(now), ms * Math.exp((at - now) / LOOP.lagMemoryMs))
  }

  turnAgeMs(now: number): number {
    return now - this.#turn.beganAt
  }

  /** Notes a start that will use `tailMs` of CPU once it resumes. `isTimed` says that `spend` will follow. */
  start(tailMs: number, isTimed: boolean, now: number): void {
    this.#turn.isTimed &&= isTimed
    this.#running++
    this.#arrivedAt = -Infinity
    this.#hidden.count(0.5, now)
    const laterMs = Math.max(tailMs, this.#hidden.ms)
    if (this.isCheap(laterMs)) return
    const { refusing, interrupted, otherwise } = LOOP.creditMs
    const tightMs = this.isConnecting || laterMs > 2 * tailMs ? interrupted : refusing
    const creditMs = now - this.#refusedAt < QUEUE.sheddingMs ? tightMs : otherwise
    this.#promisedUntil = Math.max(this.#promisedUntil, now - creditMs - laterMs / 2) + laterMs
  }

  /** Notes the end of a request. Returns the CPU time since the last note, if that is known. */
  end(now: number): number | undefined {
    this.#running--
    this.#turn.ends++
    this.#arrivedAt = -Infinity
    this.#hidden.count(0.5, now)
    return this.#touch(now)
  }

  /** Counts the CPU that a start has just used. */
  spend(ms: number, now: number): void {
    this.#turn.spentMs += ms
    this.#touch(now)
  }

  /** Counts CPU that went on refusals, which is no cost of the requests that are served. */
  spendOnRefusals(ms: number): void {
    this.#turn.refusingMs += ms
  }

  refuse(now: number): void {
    this.#refusedAt = now
  }

  #touch(now: number): number | undefined {
    const sinceMs = now - this.#touchedAt
    this.#touchedAt = now
    if (this.#isWatching) return sinceMs
    this.#isWatching = true
    const lateMs = Math.min(sinceMs, now - (this.#timer?.dueAt ?? now))
    this.#turn.beganAt = this.#caughtUpAt = now
    this.#account(lateMs, lateMs, now)
    this.#turn.spentMs = 0
    this.#loop.afterPoll(this.#endTurn)
    return undefined
  }

  /** Notes a turn, or a late timer. `unexplainedMs` of it is work as far as CPU was used: the process may have been paused. */
  #account(tookMs: number, unexplainedMs: number, now: number): void {
    if (tookMs > LOOP.turnMs) this.#longestTurn = { ms: Math.max(tookMs, this.lagMs(now)), at: now }
    const requests = this.#running + this.#turn.ends
    const isWork = unexplainedMs > LOOP.turnMs && requests > 0
    const last = this.#cpuReading
    if (!isWork && now - last.at < CPU.readEveryMs) return
    this.#overhead.forgetBefore(this.#turn.beganAt - CPU.overheadLastsMs)
    this.#cpuReading = { ms: this.#loop.cpuMs(), at: now }
    const workMs = Math.min(unexplainedMs, this.#cpuReading.ms - last.ms)
    if (isWork) this.#hidden.addShared(workMs, requests)
  }

  #paceAccepts(turnMs: number, isCaughtUp: boolean, now: number): void {
    if (isCaughtUp) this.#caughtUpAt = now
    const { usual, resuming } = LOOP.acceptEveryMs
    const everyMs = now - this.#promisedUntil < QUEUE.sheddingMs ? resuming : usual
    // If still behind after the longest pause: one turn of work, so that a flood of connections cannot stop it all.
    this.#isAccepting = now - this.#caughtUpAt > everyMs && this.#acceptingMs <= LOOP.longestAcceptMs
    // A long turn was mostly handlers resuming.
    this.#acceptingMs = this.#isAccepting ? this.#acceptingMs + Math.min(turnMs, LOOP.idleTurnMs) : 0
  }

  readonly #endTurn = (): void => {
    const now = this.#loop.now()
    const turn = this.#turn
    const tookMs = now - turn.beganAt
    this.#account(tookMs, turn.isTimed ? tookMs - turn.spentMs - turn.refusingMs : 0, now)
    this.#quietTurns = turn.hasNewConnection ? 0 : this.#quietTurns + 1
    const isCaughtUp = this.#quietTurns >= LOOP.quietTurns
    this.#paceAccepts(tookMs, isCaughtUp, now)
    turn.beganAt = this.#touchedAt = now
    turn.spentMs = turn.refusingMs = turn.ends = 0
    turn.isTimed = true
    turn.hasNewConnection = false
    if (this.#onTurn(now) || !isCaughtUp) this.#loop.afterPoll(this.#endTurn)
    else this.#isWatching = false
  }
}
