// One circuit of a breaker.
//
//   closed --(too many failures)--> open --(`coolDownMs`)--> half-open --(the trial succeeds)--> closed
//                                    ^-------------------------(the trial fails)
//
// It hears only from calls admitted since it last moved, and owns no timer. A trial that never reports,
// as when Workers cancels a request, is joined by another after `trialMs`, so the circuit cannot stick. A slow
// trial's success still closes it, or calls that all take longer than `trialMs` never could.

import type { Clock } from '../core/clock.js'
import type { Outcome } from '../core/gate.js'
import { RollingWindow } from './rolling-window.js'

export type BreakerState = 'closed' | 'open' | 'half-open'

type Rules = Record<'failures' | 'failureRate' | 'minCalls' | 'windowMs' | 'coolDownMs' | 'trialMs', number>

/** The time between two moves. Open becomes half-open only when a trial starts. */
interface Phase {
  readonly state: BreakerState
  /** No call passes before this: the end of the cool-down, or when the running trial is taken for lost. */
  blockedUntil: number
  failedInARow: number
  recent?: RollingWindow<'calls' | 'failures'>
}

export class Circuit {
  usedAt = 0
  #phase: Phase = { state: 'closed', blockedUntil: 0, failedInARow: 0 }

  constructor(
    private readonly clock: Clock,
    private readonly rules: Readonly<Rules>,
    private readonly moved: (from: BreakerState, to: BreakerState) => void,
  ) {}

  get state(): BreakerState {
    return this.#phase.state === 'open' && !this.blocked() ? 'half-open' : this.#phase.state
  }

  /** Why no call may pass now, if none may. While a trial runs, nobody knows for how long. */
  blocked(): { retryAfterMs?: number } | undefined {
    const leftMs = this.#phase.blockedUntil - this.clock.now()
    if (leftMs <= 0) return undefined
    return this.#phase.state === 'open' ? { retryAfterMs: Math.ceil(leftMs) } : {}
  }

  /** Lets a call pass, and returns the function that hears how it ended. */
  pass(): (outcome: Outcome) => void {
    if (this.#phase.state === 'open') this.moveTo('half-open')
    const phase = this.#phase
    const isTrial = phase.state === 'half-open'
    if (isTrial) phase.blockedUntil = this.clock.now() + this.rules.trialMs
    const { blockedUntil } = phase
    return (outcome) => {
      const wasReplaced = phase.blockedUntil !== blockedUntil
      if (this.#phase !== phase || (wasReplaced && outcome !== 'ok')) return
      if (outcome === 'ignored') phase.blockedUntil = 0
      else if (isTrial) this.moveTo(outcome === 'ok' ? 'closed' : 'open')
      else if (this.#trips(phase, outcome === 'failed')) this.moveTo('open')
    }
  }

  /** Starts a clean record in this state. */
  moveTo(state: BreakerState): void {
    const from = this.#phase.state
    const blockedUntil = state === 'open' ? this.clock.now() + this.rules.coolDownMs : 0
    this.#phase = { state, blockedUntil, failedInARow: 0 }
    if (from !== state) this.moved(from, state)
  }

  #trips(phase: Phase, hasFailed: boolean): boolean {
    const { failures, failureRate, minCalls, windowMs } = this.rules
    phase.failedInARow = hasFailed ? phase.failedInARow + 1 : 0
    if (phase.failedInARow >= failures) return true
    if (failureRate === Infinity) return false
    phase.recent ??= new RollingWindow(() => ({ calls: 0, failures: 0 }))
    const counts = phase.recent.slide(this.clock.now(), windowMs)
    counts.calls++
    if (hasFailed) counts.failures++
    const calls = phase.recent.sum('calls')
    // On a quiet service the window never holds enough calls.
    if (calls < minCalls) return phase.failedInARow >= minCalls
    return phase.recent.sum('failures') / calls >= failureRate
  }
}
