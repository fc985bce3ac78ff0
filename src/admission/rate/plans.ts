// The numbers that each key's tickets last gave in `override`, kept in the store beside its budget. A budget cannot
// be read without them, and whoever looks a key up has no ticket.

import type { Policy } from '../algorithms/algorithm.js'
import type { MaybePromise, Ticket } from '../core/gate.js'
import { andThen } from '../core/maybe-promise.js'
import type { GateBinding } from '../stores/binding.js'

type Plan = NonNullable<Ticket['override']>

const KIND = 'spillway.plan1'
/** A process saves a key's plan in a shared store when it changes, and otherwise at most this often. */
const SAVE_EVERY_MS = 600_000
const RETRY_AFTER_MS = 1000

/** Nothing waits for it, and on most stores it shares the charge's round trip. */
export function savePlan(
  { store }: GateBinding,
  key: string | undefined,
  { name, limit, burst, windowMs }: Policy,
): void {
  // In memory a plan must not outlast its budget by much, or plans would fill their table first.
  const lastsMs = windowMs * Math.max(2, burst / limit || 0)
  const everyMs = store.shared ? Math.max(lastsMs, SAVE_EVERY_MS) : 0
  store.run<Plan, undefined>({
    type: 'update',
    name,
    key,
    kind: KIND,
    change: (saved, nowMs) => ({
      result: undefined,
      value: limit < Infinity ? { limit, windowMs } : saved && null,
      expiresAtMs: nowMs + everyMs + lastsMs,
    }),
    reuse: {
      tag: `${limit} ${windowMs}`,
      forMs: (answer) => (answer.ok && !answer.local ? everyMs : RETRY_AFTER_MS),
    },
  })
}

export function readPlan(
  { store, storedName: name }: GateBinding,
  key: string | undefined,
  onFailure?: 'reject',
): MaybePromise<Plan | undefined> {
  const change = (result: Plan | undefined) => ({ result })
  const reading = store.run({ type: 'update', name, key, kind: KIND, onFailure, change })
  return andThen(reading, (answer) => (answer.ok ? answer.result : undefined))
}
