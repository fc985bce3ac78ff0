// Gives up on a store that does not answer, and not on one that this process has kept waiting.
//
// - A burst is our own backlog. While the store keeps answering the oldest call, the time of those behind it
//   starts again. A call that has queued for `MOST_TIMEOUTS` times `timeoutMs` is refused, and is no outage.
// - After a stall, timers fire before waiting replies are read. So a timer that is due gives the store at least
//   one more turn of the event loop, and as long again as it was itself late.
//
// The calls are linked from oldest to newest, and one timer watches the oldest.

import type { Clock } from '../../core/clock.js'
import { type Place, type StoreCall, StoreError } from '../driver.js'

export const MOST_TIMEOUTS = 20

export class TimedCall implements StoreCall {
  abandoned = false
  older: TimedCall | undefined
  newer: TimedCall | undefined
  readonly lastDeadline: number
  startedAt: number

  constructor(
    readonly deadlines: Deadlines,
    readonly name: string,
    readonly key: string | undefined,
    readonly probing: boolean,
    readonly fail: (error: unknown) => void,
  ) {
    this.startedAt = deadlines.clock.now()
    this.lastDeadline = this.startedAt + MOST_TIMEOUTS * deadlines.timeoutMs
  }

  get deadline(): number {
    const { movedAt, timeoutMs } = this.deadlines
    return Math.min(Math.max(this.startedAt, movedAt) + timeoutMs, this.lastDeadline)
  }

  get remainingMs(): number {
    return this.deadline - this.deadlines.clock.now()
  }

  restart(): void {
    this.startedAt = this.deadlines.clock.now()
    if (this.newer && this.startedAt < this.lastDeadline) this.deadlines.requeue(this)
  }
}

export class Deadlines {
  /** When the store last answered the oldest call. */
  movedAt = -Infinity
  #oldest: TimedCall | undefined
  #newest: TimedCall | undefined
  #cancel: (() => void) | undefined

  constructor(
    readonly clock: Clock,
    readonly timeoutMs: number,
  ) {}

  /** `fail` is called once, if the call is abandoned. */
  start({ name, key }: Place, probing: boolean, fail: (error: unknown) => void): TimedCall {
    const call = new TimedCall(this, name, key, probing, fail)
    this.#watch(call)
    return call
  }

  #watch(call: TimedCall): void {
    call.older = this.#newest
    if (call.older) call.older.newer = call
    else this.#oldest = call
    this.#newest = call
    this.#cancel ??= this.clock.after(this.timeoutMs, () => this.#ring(-Infinity))
  }

  /** Returns whether the caller still waits. */
  answered(call: TimedCall): boolean {
    if (call.abandoned) return false
    if (!call.older && call.newer) this.movedAt = this.clock.now()
    this.#remove(call)
    return true
  }

  /** A call that takes several trips queues for each behind the others. */
  requeue(call: TimedCall): void {
    if (this.answered(call)) this.#watch(call)
  }

  abandon(call: TimedCall, error: unknown): void {
    if (call.abandoned) return
    call.abandoned = true
    this.#remove(call)
    call.fail(error)
  }

  #remove(call: TimedCall): void {
    const { older, newer } = call
    if (older) older.newer = newer
    else this.#oldest = newer
    if (newer) newer.older = older
    else this.#newest = older
    // A dead link in the old heap would keep every later call from being collected young.
    call.older = call.newer = undefined
    if (this.#oldest) return
    this.#cancel?.()
    this.#cancel = undefined
  }

  /** Calls that were due by `dueBy` have had their extra turn. */
  #ring(dueBy: number): void {
    for (let call = this.#oldest; call && call.deadline <= dueBy; call = this.#oldest) {
      const isBacklog = call.deadline === call.lastDeadline
      this.abandon(
        call,
        isBacklog
          ? new StoreError('too many calls are waiting for the store', 'backlog')
          : new Error(`no answer within ${this.timeoutMs} ms`),
      )
    }
    if (!this.#oldest) return
    const now = this.clock.now()
    const lateMs = now - this.#oldest.deadline
    const waitMs = Math.ceil(Math.min(Math.abs(lateMs), this.timeoutMs)) || 1
    this.#cancel?.()
    this.#cancel = this.clock.after(waitMs, () => this.#ring(lateMs >= 0 ? now : -Infinity))
  }
}
