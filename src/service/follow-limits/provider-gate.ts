// The gate behind `followLimits`. Callers of one key wait in order, and only the first asks the store. One whose
// turn is known to lie beyond `maxWaitMs` is refused at once. Each key has a queue of its own.
//
// When it breaks: a shared store that is unavailable answers by its `onFailure`, and by default each process then
// follows the provider by itself. A full key table refuses new keys as `server_busy`.

import type { GateCounters } from '../../admission/core/counters.js'
import type { Entry, Gate, MaybePromise, Permit, Ticket } from '../../admission/core/gate.js'
import { andThen } from '../../admission/core/maybe-promise.js'
import type { QueueBounds } from '../../admission/core/queue-options.js'
import { takeTurns } from '../../admission/core/take-turns.js'
import { WaitQueue } from '../../admission/core/wait-queue.js'
import type { StoreBinding } from '../../admission/stores/binding.js'
import { refusalFor } from '../../admission/stores/refusal.js'
import type { Advice } from './advice.js'
import type { Call, ProviderState, Rules, Turn } from './provider-state.js'
import { asOf, expiryOf, giveBack, hear, STATE_KIND, take } from './provider-state.js'

export interface ProviderPermit extends Permit {
  /** Passes on what the call's response said. A call that was admitted uncounted has nobody to tell. */
  hear?(advice: Advice): unknown
}

/** How often a waiter looks for an answer that another replica may have heard. */
const POLL_MS = 25
/** No sleep is longer, since a call that was in flight may bring better news. */
const LONGEST_SLEEP_MS = 1000

export function providerGateParts(
  { store, storedName, clock }: StoreBinding,
  counters: GateCounters,
  settings: QueueBounds & Rules,
): Pick<Gate, 'perKey' | 'honours' | 'enter' | 'standing' | 'stats'> {
  const queue = new WaitQueue<undefined>(clock, counters)
  const at = (key: string) => ({ name: storedName, kind: STATE_KIND, key })

  /** Runs a step on the key's state, and stores that unless the step says to wait. */
  function update<Result extends object>(key: string, step: (state: ProviderState) => Result) {
    function change(stored: ProviderState | undefined, now: number) {
      const value = asOf(stored, now)
      const result = step(value)
      return 'waitMs' in result ? { result } : { result, value, expiresAtMs: expiryOf(value) }
    }
    return store.run({ type: 'update', ...at(key), change })
  }

  function admit(key: string, turn: Turn): ProviderPermit {
    function tell(step: (state: ProviderState) => void, mayEndWait: boolean): unknown {
      const told = update(key, (state) => step(state) ?? {})
      return andThen(told, () => mayEndWait && queue.first(key)?.wake())
    }
    const permit = counters.admit({ onEnd: ({ refund }) => refund && tell((s) => giveBack(s, turn), true) })
    return Object.assign(permit, {
      hear: (advice: Advice) =>
        tell((state) => hear(state, turn, advice, settings), advice.reports.length > 0 || advice.pauseMs > 0),
    })
  }

  const refuse = (ticket: Ticket, cause: string, retryAfterMs?: number): Entry =>
    counters.refuse(ticket, { reason: 'rate_limited', cause, retryAfterMs })

  /** The entry, or how long to sleep before asking again. */
  function ask(key: string, ticket: Ticket & Call, leftMs: () => number): MaybePromise<Entry | number> {
    const taken = update(key, (state) => take(state, ticket, settings.maxWaitMs))
    return andThen(taken, (answer) => {
      if (!answer.ok) {
        const fields = refusalFor(answer)
        return fields ? counters.refuse(ticket, fields) : counters.admit()
      }
      if (!('waitMs' in answer.result)) return admit(key, answer.result)
      const { waitMs, cause, mayEndEarly } = answer.result
      const leastMs = mayEndEarly ? Math.min(waitMs, POLL_MS) : waitMs
      if (leastMs > leftMs()) return refuse(ticket, cause, Math.ceil(waitMs))
      return Math.min(Math.ceil(leastMs), LONGEST_SLEEP_MS)
    })
  }

  async function wait(key: string, ticket: Ticket, firstSleepMs: number): Promise<Entry> {
    const { maxWaitMs, maxQueue } = settings
    if ((queue.partitions.get(key)?.cost ?? 0) >= maxQueue) return refuse(ticket, 'queue_full')
    const waiter = queue.add(undefined, { partition: key, maxWaitMs, signal: ticket.signal })
    const entry = await takeTurns(waiter, firstSleepMs, () => ask(key, ticket, () => waiter.leftMs))
    if (!entry || (!entry.ok && entry.reason === 'rate_limited')) counters.timeouts++
    return entry ?? refuse(ticket, 'queue_timeout')
  }

  return {
    perKey: true,
    honours: ['key', 'cost'],
    enter(ticket = {}) {
      const { key = '' } = ticket
      const asked = queue.first(key) ? 0 : ask(key, ticket, () => settings.maxWaitMs)
      return andThen(asked, (answer) => (typeof answer === 'number' ? wait(key, ticket, answer) : answer))
    },
    async standing(key) {
      const look = (state: ProviderState | undefined, now: number) => ({
        result: take(asOf(state, now), {}, 0),
      })
      const { result } = await store.update(at(key), look, { onFailure: 'reject' })
      if (!('waitMs' in result)) return { limited: false }
      return { limited: true, retryAfterMs: Math.ceil(result.waitMs), cause: result.cause }
    },
    stats: () => ({ ...counters.stats(), ...store.stats(storedName) }),
  }
}
