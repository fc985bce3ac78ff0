// A request has one countdown, however many `deadline` layers it passes, and the last that was asked for sets it.

import type { Context, Env, Next } from 'hono'
import { type Clock, clockOf } from '../../admission/core/clock.js'
import type { GateCounters } from '../../admission/core/counters.js'
import { createGate } from '../../admission/core/create-gate.js'
import type { Configurable, Gate } from '../../admission/core/gate.js'
import { InFlight } from '../../admission/core/in-flight.js'
import { type Checker, checker, configurer } from '../../admission/core/options.js'
import {
  checkLayerOptions,
  type GateLayer,
  LAYER_OPTIONS,
  type LayerOptions,
  type OnRefusal,
} from '../layer.js'
import { stateOf } from '../request-state.js'
import { withDeadline } from './countdown.js'
import type { Deadline } from './expire.js'

export interface DeadlineOptions<E extends Env = Env> extends LayerOptions<E> {
  /** Shown in refusals and metrics. `deadline` by default. */
  name?: string | undefined
  clock?: Clock | undefined
}

/** A deadline's settings, and the gate through which it shows in metrics. That gate turns nobody away. */
export function createDeadline<E extends Env>(
  check: Checker,
  ms: number,
  options: DeadlineOptions<E>,
): Deadline & { gate: Gate } {
  const clock = clockOf(check, options.clock)
  const overdue = new InFlight(clock)
  let counters!: GateCounters
  const gate: Gate = createGate(
    check.name(options.name ?? 'deadline'),
    (own) => {
      counters = own
      return {
        perKey: false,
        enter: () => own.admit(),
        stats: () => ({ ...own.stats(), overdue: overdue.size, deadlineMs: deadline.ms }),
      }
    },
    { clock },
  )
  const deadline = {
    gate,
    ms,
    isDefault: false,
    dryRun: options.dryRun ?? false,
    clock,
    counters,
    overdue,
    onRefusal: options.onRefusal as OnRefusal | undefined,
  }
  return deadline
}

/**
 * Answers 503 if no response has begun within `ms`, aborts `requestSignal(c)` and ends an unfinished upload.
 * A later `deadline` replaces an earlier one, longer or shorter; `Infinity` lifts it.
 *
 * @example
 * app.use(protect())
 * app.post('/reports', deadline(120_000), buildReport)
 */
export function deadline<E extends Env = Env>(
  ms: number,
  options: DeadlineOptions<E> = {},
): GateLayer<E> & Configurable<{ ms: number }> {
  const check = checker('deadline')
  check.known(options, ['name', 'clock', ...LAYER_OPTIONS])
  checkLayerOptions(check, options)
  const { skip } = options
  const own = createDeadline(check, check.duration('ms', ms, { endless: true }), options)
  const configure = configurer({ ms }, ['ms'], (check, changed) => {
    own.ms = check.duration('ms', changed.ms, { endless: true })
  })

  async function deadline(c: Context<E>, next: Next): Promise<void> {
    const state = stateOf(c)
    if (!state.reach(deadline) || (skip && (await skip(c))) || state.timedOut) return next()
    own.counters.admitted++
    await withDeadline(c, next, own, () => next())
  }

  return Object.assign(deadline, { gates: [own.gate], configure })
}
