// One request's deadline. It answers when the time is up, and a handler that is still running then is counted as
// overdue until it ends. So is one that another layer has answered for.

import type { Context, Next } from 'hono'
import { nothing } from '../../admission/core/abort.js'
import { track } from '../../admission/core/background.js'
import { type Clock, systemClock } from '../../admission/core/clock.js'
import { answerEscapedRefusal, reportDryRun } from '../refusal-response.js'
import { type RequestState, stateOf } from '../request-state.js'
import { keepOpen } from '../runtime/bun.js'
import { nodeBindings } from '../runtime/node.js'
import { isUpgradeFinal } from '../runtime/upgrades.js'
import { UPLOAD_CHECK_MS, type Upload, watchUpload } from '../runtime/upload.js'
import { type Deadline, expire, timeUp } from './expire.js'
import { afterOnSharedTimer } from './shared-timer.js'

/** The rest of the chain. It rejects, and never throws. */
type Rest<C> = (c: C, next: Next, countdown: Countdown) => Promise<unknown>

const isReal = ({ dryRun }: Deadline): boolean => !dryRun
const isAskedFor = ({ dryRun, isDefault }: Deadline): boolean => !dryRun && !isDefault

export class Countdown {
  readonly #c: Context
  readonly #state: RequestState
  readonly #passed: Deadline[] = []
  #inForce: Deadline | undefined
  #expired: Deadline | undefined
  #cancelTimer = nothing
  /** Undefined once the work has ended or the time is up. */
  #wake: ((value?: unknown) => void) | undefined = nothing
  #upload: Upload | undefined

  constructor(c: Context, state: RequestState) {
    this.#c = c
    this.#state = state
    state.lastSteps = []
  }

  /** Resolves when the work has ended or the deadline has answered. */
  async race(work: Promise<unknown>): Promise<void> {
    const c = this.#c
    const state = this.#state
    try {
      // The answer is made here and not in the timer, which may be another request's.
      await new Promise((resolve, reject) => {
        this.#wake = resolve
        work.then(resolve, reject)
      })
      if (c.error && !this.#expired) await answerEscapedRefusal(c)
    } finally {
      this.#wake = undefined
      this.#cancelTimer()
      const waiting = this.#expired || state.hasAbandonedWork ? this.#abandon(work) : state.takeLastSteps()
      if (waiting) await waiting
    }
  }

  /** A later deadline replaces the one in force, and starts the time again. A dry run only reports. */
  set(deadline: Deadline): void {
    this.#passed.push(deadline)
    if (!deadline.dryRun) {
      if (!this.#inForce || !deadline.isDefault || this.#inForce.isDefault) this.#start(deadline)
    } else if (deadline.ms < Infinity) {
      const c = this.#c
      const report = (): unknown =>
        this.#passed.includes(deadline) && reportDryRun(c, timeUp(c, deadline), deadline.onRefusal)
      this.#state.whenCertain(deadline.clock.after(deadline.ms, report))
    }
  }

  /** Takes back the last `set`. */
  lift(): void {
    if (this.#passed.pop() === this.#inForce)
      this.#start(this.#passed.findLast(isAskedFor) ?? this.#passed.findLast(isReal))
  }

  #start(deadline: Deadline | undefined): void {
    this.#cancelTimer()
    this.#inForce = deadline
    if (!deadline || !this.#wake) return
    keepOpen(this.#c, deadline.ms)
    if (deadline.ms === Infinity) return
    if (deadline.isDefault) this.#upload ??= watchUpload(this.#c)
    if (deadline.isDefault && this.#upload) this.#followUpload(deadline, this.#upload, deadline.ms)
    else this.#after(deadline.clock, deadline.ms, () => this.#timeIsUp())
  }

  #followUpload(deadline: Deadline, upload: Upload, leftMs: number): void {
    if (leftMs <= 0) return this.#timeIsUp()
    this.#after(deadline.clock, UPLOAD_CHECK_MS, () => {
      const earnedMs = upload()
      const nowLeftMs = Math.min(deadline.ms, leftMs - UPLOAD_CHECK_MS + earnedMs)
      if (earnedMs > 0) keepOpen(this.#c, nowLeftMs)
      this.#followUpload(deadline, upload, nowLeftMs)
    })
  }

  #after(clock: Clock, ms: number, callback: () => void): void {
    const canShare = clock === systemClock && nodeBindings(this.#c)?.outgoing
    this.#cancelTimer = canShare ? afterOnSharedTimer(ms, callback) : clock.after(ms, callback)
  }

  #timeIsUp(): void {
    if (isUpgradeFinal(this.#c)) return
    this.#expired = this.#inForce
    this.#wake?.()
  }

  #abandon(work: Promise<unknown>): Promise<void> | undefined {
    const state = this.#state
    const passed = this.#passed.filter(isReal)
    const hook = passed.findLast(({ onRefusal }) => onRefusal)?.onRefusal
    // Hono has already shown a thrown Error to `onError`. Anything else would go unseen.
    const answering = this.#expired && expire(this.#c, this.#expired, hook, work.catch(console.error))
    for (const { overdue } of passed) state.afterWork(overdue.enter())
    state.afterWork(() => track(state.takeLastSteps()?.catch(console.error)))
    return answering
  }
}

/** Runs the rest of the chain under the deadline. */
export function withDeadline<C extends Context>(c: C, next: Next, deadline: Deadline, rest: Rest<C>) {
  const state = stateOf(c)
  const outer = state.countdown as Countdown | undefined
  const countdown = outer ?? new Countdown(c, state)
  state.countdown = countdown
  countdown.set(deadline)
  const work = rest(c, next, countdown)
  return (outer ? work : countdown.race(work)) as Promise<void>
}
