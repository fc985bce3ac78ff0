// Where a gate keeps its state, and under which name.

import { type Clock, clockOf } from '../core/clock.js'
import type { Checker } from '../core/options.js'
import { memoryStore } from './memory/memory-store.js'
import { MemoryTables } from './memory/memory-tables.js'
import type { Store } from './store.js'

export interface BindingOptions {
  /** Shown in refusals, headers and metrics. Required with a shared store, where it is part of every key. */
  name?: string | undefined
  /** Where the state lives. By default, in this process's memory. */
  store?: Store | undefined
  clock?: Clock | undefined
}

export interface StoreBinding<Bound = Store> {
  name: string
  storedName: string
  store: Bound
  clock: Clock
}

/** For a gate that never calls `store.update`. */
export type GateBinding = StoreBinding<Pick<Store, 'shared' | 'clock' | 'run' | 'stats'>>

let unnamedGates = 0

export function bindStore(check: Checker, options: BindingOptions, defaultName: string): StoreBinding {
  const binding = bindGateStore(check, options, defaultName)
  return { ...binding, store: options.store ?? memoryStore({ clock: binding.clock }) }
}

export function bindGateStore(check: Checker, options: BindingOptions, defaultName: string): GateBinding {
  const clock = clockOf(check, options.clock ?? options.store?.clock)
  const store = options.store ?? new MemoryTables(clock)
  if (typeof store.run !== 'function') {
    check.fail('store', store, 'made by memoryStore(), redisStore(), createStore() or the like')
  }
  if (!store.shared && clock !== store.clock) {
    check.fail(
      'clock',
      clock,
      'given to the store instead, as memoryStore({ clock }), since the store decides',
    )
  }
  if (store.shared && options.name === undefined) {
    check.fail('name', undefined, 'given with a shared store, where it keeps one limit apart from another')
  }
  const name = check.name(options.name ?? defaultName)
  // Gates on one store share a budget only if they were given the same name.
  const storedName = options.name ?? `${name}\n${++unnamedGates}`
  return { name, storedName, store, clock }
}

const claims = new WeakMap<object, Map<string, () => unknown>>()

/** Gates of one name and kind on one store keep one count, which a shorter window would wipe for a longer. */
export function claimName(
  check: Checker,
  { store, name, storedName }: GateBinding,
  kind: string,
  option: string,
  window: () => unknown,
): void {
  const ofStore = claims.get(store) ?? new Map<string, () => unknown>()
  const claim = `${kind} ${storedName}`
  const taken = (ofStore.get(claim) ?? window)()
  if (taken !== window()) {
    const fix = `${taken}, as in the other gate named "${name}" on this store; or give this one a name of its own`
    check.fail(option, window(), fix)
  }
  if (storedName === name) claims.set(store, ofStore.set(claim, window))
}
