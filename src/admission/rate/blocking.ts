// `blockMs`: a key's first refusal blocks it, and calls during the block neither count nor extend it. A process asks
// the store about a blocked key once a second, so that is how long a reset takes to reach every replica.
//
// When it breaks: blocks follow the store's `onFailure`, and by default each process keeps its own meanwhile.

import type { Entry, MaybePromise, Preview, Ticket } from '../core/gate.js'
import { andThen } from '../core/maybe-promise.js'
import type { MeteredPermit } from '../metered/metered-permit.js'
import type { Charge, Reuse } from '../stores/operation.js'
import { type Meter, waitMsOf } from './meter.js'

const REMEMBER_MS = 1000
const WHILE_BLOCKED: Reuse<number> = {
  tag: '',
  forMs: (answer) => (answer.ok ? Math.min(answer.result, REMEMBER_MS) : 0),
}

export class Blocks {
  constructor(
    readonly meter: Meter,
    readonly blockMs: () => number,
  ) {}

  enter(ticket?: Ticket): MaybePromise<Entry<MeteredPermit>> {
    const { meter } = this
    const charge = meter.chargeFor(ticket)
    return andThen(this.leftMs(charge), (leftMs) => {
      if (leftMs) return this.#refuse(charge, leftMs, ticket)
      return andThen(meter.ask(charge), (answer) => {
        const waitMs = waitMsOf(answer)
        const blocks = waitMs > 0 && waitMs < Infinity && charge.cost > 0 && this.blockMs() > 0
        // A block outlasts the rate's own wait, so that a caller who keeps to it is not blocked again.
        return andThen(blocks ? this.#update(charge.key, Math.max(waitMs, this.blockMs())) : 0, (leftMs) =>
          leftMs ? this.#refuse(charge, leftMs, ticket) : meter.conclude(charge, answer, ticket),
        )
      })
    })
  }

  check(ticket?: Ticket): MaybePromise<Preview> {
    return andThen(this.leftMs(this.meter.chargeFor(ticket)), (retryAfterMs) =>
      retryAfterMs ? { ok: false, retryAfterMs } : this.meter.check(ticket),
    )
  }

  leftMs({ key, policy }: Charge, onFailure?: 'reject'): MaybePromise<number> {
    return this.blockMs() && policy.limit < Infinity ? this.#update(key, 0, onFailure) : 0
  }

  end(key: string): MaybePromise<unknown> {
    return this.#update(key, null, 'reject')
  }

  /** The time left of the key's block. If it has none, `startMs` starts one; null ends it. */
  #update(key: string, startMs: number | null, onFailure?: 'reject'): MaybePromise<number> {
    const { store, storedName: name } = this.meter.binding
    const change = (endsAtMs: number | undefined, nowMs: number) => {
      if (startMs === null) return { result: 0, value: null }
      if (endsAtMs || !startMs) return { result: Math.ceil((endsAtMs ?? nowMs) - nowMs) }
      return { result: startMs, value: nowMs + startMs, expiresAtMs: nowMs + startMs }
    }
    const lastsMs = this.blockMs() + 2 * this.meter.policyFor().windowMs
    const updating = store.run({
      type: 'update',
      name,
      kind: 'block1',
      key,
      change,
      onFailure,
      lastsMs,
      reuse: WHILE_BLOCKED,
    })
    return andThen(updating, (answer) => (answer.ok ? Math.ceil(answer.result - (answer.ageMs ?? 0)) : 0))
  }

  #refuse({ policy: { limit, windowMs } }: Charge, retryAfterMs: number, ticket: Ticket | undefined) {
    const budget = { limit, windowMs, remaining: 0, resetMs: retryAfterMs }
    return this.meter.counters.refuse(ticket, {
      reason: 'rate_limited',
      cause: 'blocked',
      retryAfterMs,
      budget,
    })
  }
}
