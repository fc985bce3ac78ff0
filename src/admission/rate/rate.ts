// A caller's pace: so many units per window, for each key. How it fails is at the top of meter.ts.

import type { Policy, RateAlgorithm } from '../algorithms/algorithm.js'
import { createGate } from '../core/create-gate.js'
import type { Configurable, Ticket } from '../core/gate.js'
import { type Checker, checker, configurer, defined } from '../core/options.js'
import { queueBoundsOf, type WaitOptions } from '../core/queue-options.js'
import type { MeteredGate, SyncMeteredGate } from '../metered/metered-gate.js'
import { type BindingOptions, bindGateStore, claimName } from '../stores/binding.js'
import type { MemoryStore } from '../stores/memory/memory-store.js'
import { Blocks } from './blocking.js'
import { Meter } from './meter.js'
import { pacing } from './pacing.js'
import { savePlan } from './plans.js'
import { support } from './support.js'

export interface RateNumbers {
  /** Units per window. 0 refuses everything and `Infinity` admits everything. */
  limit: number
  windowMs: number
  /** How many units may be spent at once, `limit` by default. For GCRA only. */
  burst?: number | undefined
  /** `gcra` by default. */
  algorithm?: RateAlgorithm | undefined
}

export interface RateOptions extends RateNumbers, BindingOptions, WaitOptions {
  /** A key's first refusal blocks it for this long. 0 blocks nobody. */
  blockMs?: number | undefined
}

const NUMBERS = ['limit', 'windowMs', 'burst', 'blockMs', 'maxWaitMs', 'maxQueue'] as const

export type ConfigurableRate = Configurable<
  Pick<RateOptions, 'limit' | 'windowMs' | 'burst' | 'blockMs' | keyof WaitOptions>
>

export const RATE_OPTIONS = ['name', ...NUMBERS, 'algorithm', 'store', 'clock'] as const

const ALGORITHMS = ['gcra', 'fixed-window', 'sliding-log', 'sliding-counter'] as const

function ratePolicy(check: Checker, name: string, numbers: RateNumbers): Policy {
  const algorithm = check.oneOf('algorithm', numbers.algorithm ?? 'gcra', ALGORITHMS)
  const limit = check.count('limit', numbers.limit)
  const windowMs = check.count('windowMs', numbers.windowMs, { min: 1, finite: true })
  const burst = check.count('burst', numbers.burst ?? limit)
  if (burst !== limit && algorithm !== 'gcra')
    check.fail('burst', burst, `left out with ${algorithm}; only gcra has one`)
  return { name, algorithm, limit, windowMs, burst: limit === 0 || limit === Infinity ? limit : burst }
}

function blockMsOf(check: Checker, { blockMs, maxWaitMs }: RateOptions, first: RateOptions): number {
  if (blockMs === undefined) return 0
  if (first.blockMs === undefined) check.fail('blockMs', blockMs, 'given when the gate is made, if only as 0')
  if (maxWaitMs !== undefined) check.fail('blockMs', blockMs, 'left out with maxWaitMs')
  return check.count('blockMs', blockMs, { finite: true })
}

/** `rate`, with wiring mistakes reported under the name of the function that the user called. */
export function rateGate(
  check: Checker,
  options: RateOptions,
  defaultName?: string,
): MeteredGate & ConfigurableRate {
  const { limit, windowMs, algorithm } = ratePolicy(check, '', options)
  const binding = bindGateStore(check, options, defaultName ?? `${limit}-per-${windowMs / 1000}s`)
  const { store, storedName } = binding
  const read = (check: Checker, given: RateOptions) => ({
    given,
    policy: ratePolicy(check, storedName, given),
    queue: queueBoundsOf(check, given, options),
    blockMs: blockMsOf(check, given, options),
  })
  let settings = read(check, options)
  const configure = configurer(options, NUMBERS, (check, changed) => {
    settings = read(check, changed)
  })

  // The plans that a function chooses between may share a count, since a caller is on only one at a time.
  let isMounted = limit === Infinity
  function onMount(isChosen: boolean): void {
    if (!isMounted && !isChosen)
      claimName(check, binding, algorithm, 'windowMs', () => settings.policy.windowMs)
    isMounted = true
  }
  const policyFor = (ticket?: Ticket): Policy =>
    ticket?.override
      ? ratePolicy(check, storedName, { ...settings.given, ...defined(ticket.override) })
      : settings.policy

  return createGate(
    binding.name,
    (counters) => {
      const meter = new Meter(binding, counters, policyFor)
      const paced = options.maxWaitMs === undefined ? undefined : pacing(meter, () => settings.queue)
      const blocks = options.blockMs === undefined ? undefined : new Blocks(meter, () => settings.blockMs)
      const way = paced ?? blocks ?? meter
      return {
        perKey: true,
        honours: ['key', 'cost', 'reserve', 'refundWhen'] as const,
        metered: !paced,
        batchesWith: way === meter && store.shared ? store : undefined,
        onMount,
        enter(ticket?: Ticket) {
          if (!isMounted) onMount(false)
          if (ticket?.override) savePlan(binding, ticket.key, policyFor(ticket))
          return way.enter(ticket)
        },
        check: (ticket?: Ticket) => way.check(ticket),
        ...support(meter, blocks),
        stats() {
          const { limit, windowMs } = settings.policy
          return { ...counters.stats(), limit, windowMs, ...store.stats(storedName) }
        },
        configure,
      }
    },
    { clock: binding.clock },
  )
}

/**
 * Limits each key to `limit` units per `windowMs`. With `maxWaitMs` it paces callers instead of refusing them.
 *
 * @example
 * const sms = rate({ name: 'sms', limit: 10, windowMs: 1000 })
 * const entry = sms.enter({ key: account.id })
 * if (!entry.ok) console.log(`try again in ${entry.retryAfterMs} ms`)
 */
export function rate(
  options: RateOptions & { store?: MemoryStore | undefined; maxWaitMs?: undefined },
): SyncMeteredGate & ConfigurableRate
export function rate(options: RateOptions): MeteredGate & ConfigurableRate
export function rate(options: RateOptions): MeteredGate & ConfigurableRate {
  const check = checker('rate')
  check.known(options, RATE_OPTIONS)
  return rateGate(check, options)
}
