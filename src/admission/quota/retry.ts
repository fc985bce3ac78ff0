// Tries something again and again, after a longer wait each time that it fails. `shutdown` waits for it.

import { nothing } from '../core/abort.js'
import { giveUpBackgroundWork, track } from '../core/background.js'
import type { Clock } from '../core/clock.js'

const FIRST_WAIT_MS = 250
const LONGEST_WAIT_MS = 2000
/** For this long, retries keep alive a process that has nothing else to do. Then it may exit, and reports first. */
const KEEP_ALIVE_MS = 25_000

let isListening = false

function reportBeforeExit(): void {
  const { process } = globalThis as { process?: { once?(event: string, listener: () => unknown): unknown } }
  if (!isListening) process?.once?.('beforeExit', giveUpBackgroundWork)
  isListening = true
}

export interface Retry {
  readonly done: Promise<void>
  /** `done` then waits only for `last`. */
  stop(last?: Promise<void>): void
}

/** Goes on until it is stopped. `attempt` says whether it worked, and is told when none has for `forMs`. */
export function retry(clock: Clock, forMs: number, attempt: (isLast: boolean) => Promise<boolean>): Retry {
  let fromMs = clock.now()
  let cancel = nothing
  let finish: ((last?: Promise<void>) => void) | undefined
  const done = track(new Promise<void>((resolve) => (finish = resolve)))

  function tryAfter(waitMs: number): void {
    const passedMs = clock.now() - fromMs
    const background = passedMs >= KEEP_ALIVE_MS
    if (background) reportBeforeExit()
    const tryNow = async (): Promise<void> => {
      const hasWorked = await attempt(clock.now() >= fromMs + forMs)
      if (hasWorked) fromMs = clock.now()
      if (finish) tryAfter(hasWorked ? FIRST_WAIT_MS : Math.min(2 * waitMs, LONGEST_WAIT_MS))
    }
    cancel = clock.after(Math.max(0, Math.min(waitMs, forMs - passedMs)), tryNow, { background })
  }

  tryAfter(FIRST_WAIT_MS)
  return {
    done,
    stop(last) {
      cancel()
      finish?.(last)
      finish = undefined
    },
  }
}
