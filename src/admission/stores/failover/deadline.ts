// Gives up on a remote that is slow, and not on one that a busy event loop has kept us from hearing. After a
// stall, timers fire before waiting replies are read, so a timer that is due gives the remote at least one
// more turn of the loop, and as long again as it was itself late.
//
// Each operation has a timer of its own, because on Workers a timer belongs to the request that made it.

import type { Clock } from '../../clock.js'
import type { Call } from './remote.js'

export class Deadline implements Call {
  deadline: number
  abandoned = false
  cancel: () => void
  readonly #clock: Clock
  readonly #timeoutMs: number
  readonly #expire: () => void
  #overtime = false

  constructor(
    clock: Clock,
    timeoutMs: number,
    readonly probing: boolean,
    expire: () => void,
  ) {
    this.#clock = clock
    this.#timeoutMs = timeoutMs
    this.#expire = expire
    this.deadline = clock.now() + timeoutMs
    this.cancel = clock.after(timeoutMs, () => this.#due())
  }

  leaving(now: number): void {
    this.deadline = now + this.#timeoutMs
    this.#overtime = false
  }

  #due(): void {
    if (this.#overtime) {
      this.abandoned = true
      this.#expire()
      return
    }
    const lateMs = this.#clock.now() - this.deadline
    this.#overtime = lateMs >= 0
    const waitMs = Math.ceil(Math.min(Math.abs(lateMs), this.#timeoutMs)) || 1
    this.cancel = this.#clock.after(waitMs, () => this.#due())
  }
}
