// Puts gates in front of a service. The permits end exactly once, when the inner call has really ended: a call
// that ignores its signal keeps its slot, or abandoned work would go uncounted.

import { systemClock } from '../admission/core/clock.js'
import type { Gate, MaybePromise, Outcome, Priority } from '../admission/core/gate.js'
import { andThen } from '../admission/core/maybe-promise.js'
import type { Checker } from '../admission/core/options.js'
import { checkGate, isGate } from '../admission/core/ticket.js'
import { kindOf, type Report } from '../engine/outcome.js'
import { type Acquisition, briefly, end, writesOf } from '../engine/permits.js'
import type { FromInput } from '../engine/terms.js'
import { checkHonoured, checkJudged, checkTerms, evaluate, priced, sharesFailed } from '../engine/terms.js'
import { DEFAULT_STALL_MS, watchBody } from '../engine/watch-body.js'
import { FETCH_CALL } from './fetch-with.js'
import { hasUnreadBody, originOf, withBody } from './http.js'
import { checkOptions, type FailureOptions, judge, type Result, responseIn, unwrap } from './result.js'
import { defineLayer, type GenericLayer, type Service } from './service.js'
import { type Limit, throughGates } from './through-gates.js'
import { TimeoutError } from './timeout-error.js'

interface GuardTerms<I> {
  /** Whose budget pays. Without it all calls share one. */
  key?: FromInput<I, string> | undefined
  /** Units to charge, in whatever the provider counts. 1 by default. */
  cost?: FromInput<I, number> | undefined
  priority?: FromInput<I, Priority> | undefined
}

export interface GuardedLimit<I = unknown> extends GuardTerms<I> {
  gate: Gate
}

export interface GuardOptions<I = unknown, O = unknown> extends GuardTerms<I>, FailureOptions<O> {
  /** With `'body'` the permit is held until a Response's body ends, and a body that breaks is a failure. */
  until?: 'response' | 'body' | undefined
  /** With `until: 'body'`, how long the caller may read nothing before the body is ended. A minute by default. */
  stallMs?: number | undefined
  /** Count refusals, but make every call. */
  dryRun?: boolean | undefined
}

const TERMS = ['key', 'cost', 'priority']
const OPTIONS = ['until', 'stallMs', 'dryRun']

function limitOf<I>(check: Checker, given: GuardedLimit<I>, dryRun: boolean): Limit<I> {
  const gate = checkGate(check, given.gate)
  const { key, cost, priority } = given
  const terms = { key, cost, priority }
  checkTerms(check, terms)
  checkHonoured(check, [gate], terms)
  const sharedKey = gate.perKey && !gate.honours?.includes('failed') ? '' : undefined
  const ticketOf: Limit<I>['ticketOf'] = (input, signal) =>
    andThen(evaluate<I, string | undefined>(key, input), (whose) => {
      if (key !== undefined && typeof whose !== 'string') check.fail('key', whose, 'a string')
      const origin = originOf(input) || undefined
      return priced(check, gate, terms, input, { key: whose ?? sharedKey, origin, signal, dryRun })
    })
  return { gate, ticketOf }
}

/** Notes on each acquisition whether the call failed. If the user's callbacks throw, it ends the permits. */
function reportOf<O>(
  held: readonly Acquisition[],
  result: Result<O>,
  signal: AbortSignal | undefined,
  rules: FailureOptions<O>,
): Report {
  const wasCancelled = signal?.aborted === true
  const byDefault = judge(result, undefined, {})
  const wasRefused = byDefault === 'ignored'
  const wasCutShort = result.threw && (wasCancelled || wasRefused)
  let failed: boolean
  try {
    failed = !wasCutShort && judge(result, undefined, rules) === 'failed'
  } catch (error) {
    end(held, { kind: 'failed', answer: 'none' })
    throw error
  }
  for (const each of held) {
    if (sharesFailed(each.gate, held)) each.failed = each.gate.needsFailed ? failed : failed || undefined
  }
  const broke = wasCutShort || (held.some(({ gate }) => gate.needsFailed) ? byDefault === 'failed' : failed)
  const timedOut = !wasRefused && signal?.reason instanceof TimeoutError
  const isRejection = result.threw || Number(responseIn(result)?.status) >= 400
  return {
    kind: kindOf({ wasRefused, timedOut, wasCancelled }, broke),
    answer: broke ? 'fault' : isRejection ? 'rejection' : 'success',
  }
}

/**
 * Enters the gate before each call, and throws `RefusedError` if it says no. Given several, it enters all or none.
 *
 * @example
 * const segments = rate({ name: 'sms', limit: 100, windowMs: 1000, maxWaitMs: 5000 })
 * const send = guard(segments, { cost: (sms: Sms) => sms.segments })(sendSms)
 */
export function guard<In = unknown, Out = unknown>(
  gates: Gate | readonly (Gate | GuardedLimit<In>)[],
  options: GuardOptions<In, Out> = {},
): GenericLayer<In, Out> {
  const check = checkOptions('guard', options, Array.isArray(gates) ? OPTIONS : [...TERMS, ...OPTIONS])
  const dryRun = check.oneOf('dryRun', options.dryRun ?? false, [true, false])
  const until = check.oneOf('until', options.until ?? 'response', ['response', 'body'])
  const stallMs = check.duration('stallMs', options.stallMs ?? DEFAULT_STALL_MS, { endless: true })
  if (until !== 'body' && options.stallMs) check.fail('stallMs', stallMs, "given together with until: 'body'")

  function oneOfSeveral(limit: Gate | GuardedLimit<In>): GuardedLimit<In> {
    if (isGate(limit)) return { gate: limit }
    check.known(limit, ['gate', ...TERMS])
    return limit
  }
  const given = Array.isArray(gates) ? gates.map(oneOfSeveral) : [{ ...options, gate: gates as Gate }]
  const limits = given.map((limit) => limitOf(check, limit, dryRun))
  const listed = limits.map(({ gate }) => gate)
  if (listed.length === 0) check.fail('gates', gates, 'an array with at least one gate')
  const failed = options.failed ?? options.failedWith
  // A quota reads a failure as nothing to pay for.
  if (!listed.some((gate) => gate.bills)) checkHonoured(check, listed, { failed })
  for (const gate of listed) checkJudged(check, gate, failed, '(result) => !result.ok')

  function finish<O extends Out>(
    held: Acquisition[],
    result: Result<O>,
    signal?: AbortSignal,
  ): MaybePromise<O> {
    const report = reportOf(held, result, signal, options)
    // An error's body is seldom read, and `retry` keeps one unread while it tries again.
    const isGood = report.kind === 'served' && report.answer === 'success' && !signal?.aborted
    if (!(until === 'body' && isGood && !result.threw && hasUnreadBody(result.output))) {
      end(held, report)
      return andThen(briefly(writesOf(held)), () => unwrap(result))
    }

    // The layers' own signals stop following the caller's once the response has begun.
    const callers = FETCH_CALL.find(signal)?.signal ?? signal
    function ended(outcome: Outcome, error: unknown): unknown {
      // An `idleTimeout` outside this layer cancels the body with its error.
      const broke = outcome === 'failed' || error instanceof TimeoutError
      // A body that its reader dropped was served, and says nothing about the service.
      const served: Report = { kind: 'served', answer: outcome === 'ok' ? 'success' : 'none' }
      try {
        const report = broke ? reportOf(held, { threw: true, error }, callers, options) : served
        end(held, report.kind === 'left' ? served : report)
      } catch (fault) {
        console.error(fault)
      }
      return briefly(writesOf(held))
    }
    const clock = listed[0]?.clock ?? systemClock
    return withBody(result.output, watchBody(result.output.body, { clock, stallMs, ended }))
  }

  return defineLayer('guard', <I extends In, O extends Out>(inner: Service<I, O>) =>
    throughGates<I, O, O>({ limits, dryRun }, inner, finish),
  )
}
