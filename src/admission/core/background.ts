// Work that nobody awaits but that a process should finish before it exits: settlements and lease releases. What
// it cannot finish, it reports.

import { systemClock, within } from './clock.js'
import type { MaybePromise } from './gate.js'
import { isPromise } from './maybe-promise.js'

/** How long a process that is stopping waits for its reports. */
const REPORT_WITHIN_MS = 1000

export const backgroundWork = new Set<PromiseLike<unknown>>()

/** Whatever would lose something if the process stopped now. */
export const unsavedWork = new Set<{ giveUp(): Promise<void> }>()

/** Returns the work as it was given. `shutdown` waits for it. */
export function track<T extends MaybePromise<unknown>>(work: T): T {
  if (!isPromise(work)) return work
  const forget = (): void => void backgroundWork.delete(work)
  backgroundWork.add(work)
  work.then(forget, forget)
  return work
}

/** Has all unsaved work reported. A report that is slow is itself unsaved work, and is then logged. */
export async function giveUpBackgroundWork(): Promise<void> {
  const giveUp = () => Promise.all([...unsavedWork].map((work) => work.giveUp()))
  if (!(await within(systemClock, REPORT_WITHIN_MS, giveUp()))) void giveUp()
}
