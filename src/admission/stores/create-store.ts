// Makes a store of a driver. Every shared store is made here.

import { type Clock, clockOf } from '../core/clock.js'
import { checker } from '../core/options.js'
import type { StoreDriver } from './driver.js'
import { Fallback } from './failover/fallback.js'
import { Outages, type StoreStatus } from './failover/outages.js'
import type { OnFailure } from './operation.js'
import { SharedStore } from './shared-store.js'
import type { Store } from './store.js'
import { FAILURE_MODES } from './values.js'

export interface FailoverOptions {
  /** How long to wait for the store before answering by `onFailure`. 250 by default. */
  timeoutMs?: number | undefined
  /**
   * What answers while the store is unavailable: a limit per process (`local`), a yes (`open`) or a 503
   * (`closed`). By default rates go `local`, and quotas, lockouts and slots `closed`.
   */
  onFailure?: OnFailure | undefined
  /** Told once when an outage begins, and once when it ends. Without it, an outage logs one warning. */
  onStatus?: ((status: StoreStatus) => unknown) | undefined
  /** For deadlines, waits and the `local` limit. Shared decisions go by the store's own clock. */
  clock?: Clock | undefined
}

export const FAILOVER_OPTIONS = ['timeoutMs', 'onFailure', 'onStatus', 'clock'] as const

/**
 * Makes a shared store, for rates, quotas, slots and any other gate, of one atomic update on your database.
 *
 * @example
 * const store = createStore({
 *   update: (key, change) =>
 *     db.transaction(async (tx) => {
 *       const { result, value, expiresAtMs } = change(await tx.getForUpdate(key), Date.now())
 *       if (value === null) await tx.delete(key)
 *       else if (value !== undefined) await tx.set(key, value, expiresAtMs)
 *       return result
 *     }),
 * })
 */
export function createStore(driver: StoreDriver, options: FailoverOptions = {}): Store {
  const check = checker(driver?.name ?? 'createStore')
  if (typeof driver?.update !== 'function') check.fail('update', driver?.update, 'a function (key, change)')
  check.known(options, FAILOVER_OPTIONS)
  const { onFailure } = options
  const clock = clockOf(check, options.clock)
  const timeoutMs = check.duration('timeoutMs', options.timeoutMs ?? 250)
  if (onFailure !== undefined) check.oneOf('onFailure', onFailure, FAILURE_MODES)
  const outages = new Outages(driver, clock, timeoutMs, check.callback('onStatus', options.onStatus))
  return new SharedStore(driver, clock, outages, new Fallback(clock, onFailure))
}

/** A driver's `update` and `updateAll`, made of the second. */
export function withUpdate(updateAll: NonNullable<StoreDriver['updateAll']>): StoreDriver {
  return {
    updateAll,
    update: (key, change, call) =>
      updateAll(
        [key],
        ([value], nowMs) => {
          const { result, ...write } = change(value, nowMs)
          return { result, writes: [write] }
        },
        call,
      ),
  }
}
