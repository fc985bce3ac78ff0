// A circuit breaker: a gate that stops calling what keeps failing. It has a circuit for each key that it is given,
// or else for each origin that is called, and one for calls with neither.
//
// When it breaks: with `maxKeys` circuits it forgets the least recently used, and calls to a forgotten key pass.
// Closed ones go first, so a run of new keys cannot close what is open.

import { callHook } from '../core/call-hook.js'
import { type Clock, clockOf } from '../core/clock.js'
import { createGate } from '../core/create-gate.js'
import type { Configurable, Entry, Gate, Standing, Stats, Ticket } from '../core/gate.js'
import { keyOf, storedKey } from '../core/keys.js'
import { type Checker, checker, configurer } from '../core/options.js'
import { type BreakerState, Circuit } from './circuit.js'

export interface BreakerEvent {
  name: string
  /** The key or origin whose circuit moved. A key of more than 128 characters is given as its hash. */
  key: string | undefined
  from: BreakerState
  to: BreakerState
}

export interface BreakerOptions {
  name?: string | undefined
  /** Failures in a row that open the circuit. 5 by default, and no such rule by default with `failureRate`. */
  failures?: number | undefined
  /** The share of the calls in `windowMs` that open the circuit by failing: above 0, up to 1. */
  failureRate?: number | undefined
  /** The fewest calls in the window for `failureRate`. With fewer, so many must fail in a row. 20 by default. */
  minCalls?: number | undefined
  /** How long `failureRate` remembers a call. 30 seconds by default. */
  windowMs?: number | undefined
  /** How long it stays open before a trial. 30 seconds by default. */
  coolDownMs?: number | undefined
  /** How long a trial may run before it is taken for lost and another goes through. A minute by default. */
  trialMs?: number | undefined
  /** Demands a key, and shows in `lookUp`. Under `admit` that is the client's address, unless you give one. */
  perKey?: boolean | undefined
  /** The most circuits kept. 10,000 by default. */
  maxKeys?: number | undefined
  /** Told when a circuit opens, starts its trial or closes. What it throws is logged. */
  onStateChange?: ((event: BreakerEvent) => unknown) | undefined
  clock?: Clock | undefined
}

export interface Breaker extends Gate {
  enter(ticket?: Ticket): Entry
  stats(): Stats & { state: NonNullable<Stats['state']> }
}

export interface ConfigurableBreaker
  extends Breaker,
    Configurable<Omit<BreakerOptions, 'name' | 'perKey' | 'onStateChange' | 'clock'>> {
  /** The state of one key's or origin's circuit, or without one the worst of all. */
  stateOf(key?: string): BreakerState
  standing(key: string): Standing & { state: BreakerState }
  /** Closes one key's or origin's circuit, or without one all of them, in this process. */
  reset(key?: string): void
}

/** The share of `maxKeys` that is forgotten at once, so that a new key costs the same however many there are. */
const FORGOTTEN_TOGETHER = 0.01

function rulesOf(check: Checker, options: BreakerOptions) {
  const { failureRate } = options
  if (failureRate === undefined) {
    const idle = (['minCalls', 'windowMs'] as const).find((option) => options[option] !== undefined)
    if (idle) check.fail(idle, options[idle], 'given together with failureRate')
  } else if (!(typeof failureRate === 'number' && failureRate > 0 && failureRate <= 1)) {
    check.fail('failureRate', failureRate, 'above 0 and at most 1, such as 0.5 for half of the calls')
  }
  return {
    failures: check.count('failures', options.failures ?? (failureRate ? Infinity : 5), { min: 1 }),
    failureRate: failureRate ?? Infinity,
    minCalls: check.count('minCalls', options.minCalls ?? 20, { min: 1, finite: true }),
    windowMs: check.duration('windowMs', options.windowMs ?? 30_000),
    coolDownMs: check.duration('coolDownMs', options.coolDownMs ?? 30_000),
    trialMs: check.duration('trialMs', options.trialMs ?? 60_000, { endless: true }),
    maxKeys: check.count('maxKeys', options.maxKeys ?? 10_000, { min: 1, finite: true }),
  }
}

/**
 * Refuses with `circuit_open` for a while once too many permits are released as `'failed'`.
 *
 * @example
 * const odds = breaker({ name: 'odds', failureRate: 0.5, minCalls: 20, windowMs: 30_000 })
 * const api = fetchWith(guard(odds), timeout(2000))
 */
export function breaker(options: BreakerOptions = {}): ConfigurableBreaker {
  const check = checker('breaker')
  const numbers = Object.keys(rulesOf(check, {})) as (keyof BreakerOptions)[]
  check.known(options, ['name', ...numbers, 'perKey', 'onStateChange', 'clock'])
  const name = check.name(options.name ?? 'breaker')
  const perKey = check.oneOf('perKey', options.perKey ?? false, [true, false])
  const onStateChange = check.callback('onStateChange', options.onStateChange)
  const clock = clockOf(check, options.clock)
  const rules = rulesOf(check, options)
  const circuits = new Map<string, Circuit>()
  const circuitKey = (ticket?: Ticket): string => storedKey(name, keyOf(name, ticket) || ticket?.origin)

  /** One key's circuit, if it has one, or without a key all of them. */
  function circuitsOf(key?: string): Circuit[] {
    return key === undefined ? [...circuits.values()] : [circuits.get(circuitKey({ key })) ?? []].flat()
  }

  function stateOf(key?: string): BreakerState {
    const states = circuitsOf(key).map(({ state }) => state)
    return (['open', 'half-open'] as const).find((state) => states.includes(state)) ?? 'closed'
  }

  function shrinkTo(size: number): void {
    if (circuits.size <= size) return
    const hasTripped = ({ state }: Circuit): number => Number(state !== 'closed')
    const byWorth = [...circuits].sort(([, a], [, b]) => hasTripped(a) - hasTripped(b) || a.usedAt - b.usedAt)
    const excess = circuits.size - size + Math.floor(FORGOTTEN_TOGETHER * size)
    for (const [key] of byWorth.slice(0, excess)) circuits.delete(key)
  }

  function addCircuit(key: string): Circuit {
    shrinkTo(rules.maxKeys - 1)
    const circuit = new Circuit(clock, rules, (from, to) => {
      // A call may outlive its circuit.
      if (circuits.get(key) === circuit) callHook(onStateChange, { name, key: key || undefined, from, to })
    })
    circuits.set(key, circuit)
    return circuit
  }

  return createGate(
    name,
    ({ hold, refuse, stats }) => ({
      perKey,
      honours: ['key', 'failed'] as const,
      enter(ticket) {
        const key = circuitKey(ticket)
        const circuit = circuits.get(key) ?? addCircuit(key)
        circuit.usedAt = clock.now()
        const blocked = circuit.blocked()
        if (blocked) return refuse(ticket, { reason: 'circuit_open', ...blocked })
        return ticket?.cost === 0 ? hold() : hold({ onRelease: circuit.pass() })
      },
      check(ticket) {
        const blocked = circuits.get(circuitKey(ticket))?.blocked()
        return { ok: !blocked, ...blocked }
      },
      standing(key: string) {
        const blocked = circuitsOf(key)[0]?.blocked()
        return { limited: blocked !== undefined, ...blocked, state: stateOf(key) }
      },
      stats: () => ({
        ...stats(),
        state: stateOf(),
        ...((perKey || circuits.size > 1) && { keys: circuits.size }),
      }),
      stateOf,
      reset(key?: string) {
        for (const circuit of circuitsOf(key)) circuit.moveTo('closed')
      },
      configure: configurer(options, numbers, (check, changed) => {
        shrinkTo(Object.assign(rules, rulesOf(check, changed)).maxKeys)
      }),
    }),
    { clock },
  )
}
