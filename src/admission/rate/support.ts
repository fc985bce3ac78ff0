// What support staff can see and undo of one key's rate. None of it charges or counts anything.

import type { Budget, MaybePromise, Standing } from '../core/gate.js'
import { andThen } from '../core/maybe-promise.js'
import type { MeteredGate } from '../metered/metered-gate.js'
import { forEachSpelling, readBusiest } from '../spellings.js'
import type { Blocks } from './blocking.js'
import type { Meter } from './meter.js'
import { readPlan } from './plans.js'

type Reading = Budget & { retryAfterMs: number }

export function support(
  meter: Meter,
  blocks: Blocks | undefined,
): Pick<MeteredGate, 'peek' | 'standing' | 'reset'> {
  function read(key: string | undefined, cost: number, onFailure?: 'reject'): MaybePromise<Reading> {
    return andThen(readPlan(meter.binding, key, onFailure), (override) => {
      const ticket = { key, cost, override }
      return andThen(blocks?.leftMs(meter.chargeFor(ticket), onFailure) ?? 0, (leftMs) =>
        andThen(meter.look(ticket, onFailure), (seen) =>
          leftMs
            ? { ...seen, remaining: 0, resetMs: Math.max(leftMs, seen.resetMs), retryAfterMs: leftMs }
            : seen,
        ),
      )
    })
  }

  const busiest = (key: string | undefined, cost: number, onFailure?: 'reject') =>
    readBusiest(
      key,
      (each) => read(each, cost, onFailure),
      ({ resetMs }) => resetMs,
    )

  return {
    peek: (key) => andThen(busiest(key, 0), ({ retryAfterMs: _, ...budget }) => budget),
    standing: (key) =>
      andThen(busiest(key, 1, 'reject'), ({ retryAfterMs, ...budget }): Standing => {
        const isKnown = retryAfterMs > 0 && retryAfterMs < Infinity
        return { limited: retryAfterMs > 0, ...(isKnown && { retryAfterMs }), ...budget }
      }),
    reset: (given) =>
      forEachSpelling(given, (spelling) => {
        const { name, key, policy } = meter.chargeFor({ key: spelling })
        const resetting = meter.binding.store.run({ type: 'reset', name, key, policy, onFailure: 'reject' })
        return andThen(resetting, () => blocks?.end(key))
      }),
  }
}
