// The server's capacity: at most so many at once, overall and for each key.

import type { GateCounters } from '../core/counters.js'
import { createGate } from '../core/create-gate.js'
import type { Configurable, Entry, Gate, Ticket } from '../core/gate.js'
import { storedKey } from '../core/keys.js'
import { DEFAULT_LEASE_MS } from '../core/lease-reaper.js'
import { andThen } from '../core/maybe-promise.js'
import { type Checker, checker, configurer } from '../core/options.js'
import { queueBoundsOf, type WaitOptions } from '../core/queue-options.js'
import { forEachSpelling, readBusiest } from '../spellings.js'
import { type BindingOptions, bindGateStore } from '../stores/binding.js'
import { digestOf } from '../stores/digest.js'
import type { Store } from '../stores/store.js'
import { type Bounds, type SlotCounts, SlotRules, type SlotsStatus, type SlotsSupport } from './bounds.js'
import { localSlots } from './local-slots.js'
import { type LeasedGate, sharedSlots } from './shared-slots.js'

export interface SlotsOptions extends BindingOptions, WaitOptions {
  /** The most held at once. It may be left out if `maxPerKey` is given. */
  max?: number | undefined
  /** The most one key may hold. Beyond it the reason is `too_many_concurrent`. */
  maxPerKey?: number | undefined
  /** How many of the `max` slots only `critical` work may take. None by default. */
  reserved?: number | undefined
  /** The reason given at `max`: `server_busy` (the default) for work, `server_full` for long-lived things. */
  reason?: 'server_busy' | 'server_full' | undefined
  /** The sentence a caller reads when refused at `max`. */
  detail?: string | undefined
  /** With a store, or on Workers: how long a dead holder's slots stay taken. 30 seconds by default. */
  leaseMs?: number | undefined
}

/** A gate that never waits. */
export interface SyncGate extends Gate {
  enter(ticket?: Ticket): Entry
}

const NUMBERS = ['max', 'maxPerKey', 'reserved', 'maxWaitMs', 'maxQueue'] as const

export type ConfigurableSlots = Configurable<
  Pick<SlotsOptions, 'max' | 'maxPerKey' | 'reserved' | keyof WaitOptions>
>

function boundsOf(check: Checker, options: SlotsOptions, first: SlotsOptions): Bounds {
  const max = check.count('max', options.max ?? (options.maxPerKey === undefined ? undefined : Infinity))
  const maxPerKey = check.count('maxPerKey', options.maxPerKey ?? Infinity)
  const reserved = check.count('reserved', options.reserved ?? 0, { finite: true })
  if (reserved > max) check.fail('reserved', reserved, `at most max, which is ${max}`)
  if (maxPerKey < Infinity && (first.maxPerKey ?? Infinity) === Infinity) {
    check.fail(
      'maxPerKey',
      maxPerKey,
      'first given in the options, since the holders have not been counted by key',
    )
  }
  return { max, maxPerKey, reserved, ...queueBoundsOf(check, options, first) }
}

function support(
  rules: SlotRules,
  counts: Omit<SlotCounts, 'recheck'>,
): SlotsSupport & Pick<Gate, 'standing'> {
  const read = (key: string | undefined) =>
    andThen(counts.held(key), (held) => rules.statusOf(held, key !== undefined))
  const peek = (key?: string) => readBusiest(rules.perKey ? key : undefined, read, ({ active }) => active)
  return {
    peek,
    standing: (key) => andThen(peek(key), (status) => ({ limited: status.remaining === 0, ...status })),
    reset(key) {
      const check = checker(`slots "${rules.name}": reset`)
      if (!rules.perKey) check.fail('maxPerKey', undefined, 'given, since the holders are not counted by key')
      if (typeof key !== 'string') check.fail('the key', key, 'a string')
      return forEachSpelling(key, counts.clear)
    },
  }
}

/**
 * A semaphore. With `maxWaitMs`, callers wait for that long at most, by priority and then in order.
 *
 * @example
 * const cpu = slots({ name: 'cpu', max: 2, maxWaitMs: 250, maxQueue: 32 })
 * using entry = await cpu.enter()
 * if (entry.ok) await solveInWorkerThread()
 */
export function slots(
  options: SlotsOptions & { store?: undefined; maxWaitMs?: undefined },
): SyncGate & ConfigurableSlots & SlotsSupport<SlotsStatus, void>
export function slots(options: SlotsOptions & { store: Store }): LeasedGate & ConfigurableSlots
export function slots(options: SlotsOptions): Gate & ConfigurableSlots & SlotsSupport
export function slots(options: SlotsOptions): Gate & ConfigurableSlots & SlotsSupport {
  return slotsWithCounters(options).gate
}

/** The counters are for a caller that also refuses in the gate's name, as `protect` does while it drains. */
export function slotsWithCounters(options: SlotsOptions): {
  gate: Gate & ConfigurableSlots & SlotsSupport
  counters: GateCounters
} {
  const check = checker('slots')
  check.known(options, ['name', ...NUMBERS, 'reason', 'detail', 'store', 'leaseMs', 'clock'])
  const { detail } = options
  if (detail !== undefined && typeof detail !== 'string') check.fail('detail', detail, 'a string')
  const binding = bindGateStore(check, options, 'slots')
  const { name, clock, store } = binding
  const bounds = boundsOf(check, options, options)
  const reason = check.oneOf('reason', options.reason ?? 'server_busy', ['server_busy', 'server_full'])
  const leaseMs = check.count('leaseMs', options.leaseMs ?? DEFAULT_LEASE_MS, { min: 1, finite: true })

  let rules!: SlotRules
  const gate = createGate(
    name,
    (counters) => {
      rules = new SlotRules(name, bounds, { reason, detail }, counters, store.shared ? digestOf : storedKey)
      const { recheck, held, clear, ...parts } = options.store
        ? sharedSlots(rules, binding, leaseMs)
        : localSlots(rules, clock)
      const configure = configurer(options, NUMBERS, (check, changed) => {
        rules.bounds = boundsOf(check, changed, options)
        recheck()
      })
      const { perKey } = rules
      return {
        perKey,
        honours: perKey ? (['key', 'cost', 'priority'] as const) : (['cost', 'priority'] as const),
        batchesWith: store.shared && options.maxWaitMs === undefined ? store : undefined,
        ...parts,
        ...support(rules, { held, clear }),
        configure,
      }
    },
    { clock, leaseMs },
  )
  return { gate, counters: rules.counters }
}
