// Whatever tells time takes a Clock, so that tests can move time by hand.

import { onAbort } from './abort.js'
import type { Checker } from './options.js'

export interface Clock {
  /** Milliseconds since the epoch, with fractions. Never steps, even when the system's clock is set. */
  now(): number
  /** Milliseconds since the epoch by the calendar. It can step, so only quotas and HTTP dates read it. */
  wall(): number
  /** Calls back once, after `ms`. Returns the function that cancels it. */
  after(ms: number, callback: () => void, options?: { background?: boolean }): () => void
}

/** `setTimeout` fires at once when given more than this. */
const LONGEST_TIMER_MS = 2 ** 31 - 1

// Reading this costs half as much as reading the time.
const ORIGIN_MS = performance.timeOrigin

export const systemClock: Clock = {
  now: () => ORIGIN_MS + performance.now(),
  wall: () => Date.now(),
  after(ms, callback, options) {
    let timer: ReturnType<typeof setTimeout>
    const arm = (leftMs: number): void => {
      timer =
        leftMs > LONGEST_TIMER_MS
          ? setTimeout(() => arm(leftMs - LONGEST_TIMER_MS), LONGEST_TIMER_MS)
          : setTimeout(callback, leftMs)
      // A background timer does not keep Node alive. Elsewhere a timer is a number.
      if (options?.background) (timer as { unref?(): void }).unref?.()
    }
    arm(ms)
    return () => clearTimeout(timer)
  },
}

/** The clock that a `clock` option asks for. */
export function clockOf(check: Checker, clock: Clock = systemClock): Clock {
  if (typeof clock?.now === 'function') return clock
  return check.fail('clock', clock, 'a Clock, such as manualClock() returns')
}

/** Resolves after `ms`, or rejects with the signal's reason. Leaves no timer or listener behind. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted()
    const stopListening = onAbort(signal, () => {
      cancel()
      reject(signal?.reason)
    })
    const cancel = clock.after(ms, () => {
      stopListening()
      resolve()
    })
  })
}

/** Settles as the work does, or resolves with nothing after `ms`. The work goes on. */
export function within<T>(clock: Clock, ms: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(ms, () => resolve(undefined))
    void work.then(resolve, reject).then(cancel)
  })
}
