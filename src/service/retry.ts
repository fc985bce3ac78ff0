// The wait before retry n is drawn evenly from 0 to min(capMs, baseMs x 2^(n-1)), and is never less than
// the response's `Retry-After`.
//
// It repeats only what is safe to repeat, the provider does not call final, and the budget can pay for. When it
// gives up it returns the last output the service really gave, unread, and throws only if there was none.

import { nothing } from '../admission/core/abort.js'
import { callHook } from '../admission/core/call-hook.js'
import { type Clock, clockOf, sleep } from '../admission/core/clock.js'
import { tracer } from '../admission/core/trace.js'
import { accountOf } from './credentials.js'
import {
  hasBody,
  isIdempotent,
  isRequest,
  isSafeToRepeat,
  isTransient,
  originOf,
  referrerOf,
} from './http.js'
import { isFinal, rejectionOf, shouldRetry } from './rejection.js'
import { copier } from './replay.js'
import type { FailureOptions, Result } from './result.js'
import { attempt, better, checkOptions, drop, judge, responseIn, unwrap, wasRefused } from './result.js'
import { retryAfterMs } from './retry-after.js'
import { budgetsFrom, type RetryBudget } from './retry-budget.js'
import { type Call, isFromSdk, SDK_BUDGET, SdkRetries } from './sdk-retries.js'
import { defineLayer, type GenericLayer, type Service } from './service.js'

export interface RetryEvent {
  /** The try that is about to be made: 2 for the first retry. */
  attempt: number
  waitMs: number
  /** The error that the last try threw, or its output. Leave a Response's body unread. */
  cause: unknown
  input: unknown
}

export interface RetryOptions<O = unknown> extends FailureOptions<O> {
  /** Tries in all, counting the first. 3 by default. */
  attempts?: number | undefined
  /** The longest wait before the first retry. It doubles each time. 100 by default. */
  baseMs?: number | undefined
  /** The longest wait of all. A `Retry-After` beyond it ends the retries. 10 seconds by default. */
  capMs?: number | undefined
  /** By default each origin has a `retryBudget()`, and each credential one for its 429s. `false` retries without one. */
  budget?: RetryBudget | false | undefined
  /** Whether an output is worth another try. By default a Response of 408, 429 or 5xx is, except 501 and 505. */
  failed?: ((output: O) => boolean) | undefined
  /** Gives each POST or PATCH an `Idempotency-Key`, and so repeats it. Only for a server that honours the key. */
  idempotencyKey?: boolean | undefined
  /** Told of each retry, before its wait. What it throws is logged. */
  onRetry?: ((event: RetryEvent) => unknown) | undefined
  /** The source of jitter, `Math.random` by default. */
  random?: (() => number) | undefined
  clock?: Clock | undefined
}

const OPTIONS = ['attempts', 'baseMs', 'capMs', 'budget', 'idempotencyKey', 'onRetry', 'random', 'clock']
/** How a call asks after an earlier try with its key that is still running. */
const POLL = { leastWaitMs: 100, forMs: 60_000 }

/** The request with the call's idempotency key, if it needs one. */
function withKey<I>(input: I, call: Call<unknown>): I {
  if (!isRequest(input) || !['POST', 'PATCH'].includes(input.method) || isIdempotent(input)) return input
  call.idempotencyKey ??= crypto.randomUUID()
  const headers = new Headers(input.headers)
  headers.set('idempotency-key', call.idempotencyKey)
  return new Request(input, { ...referrerOf(input), headers }) as I
}

/**
 * Tries a failed call again, with exponential backoff and full jitter, within a budget.
 *
 * @example
 * const api = fetchWith(retry({ attempts: 3, baseMs: 100, capMs: 10_000 }), timeout(2000))
 */
export function retry<Out = unknown>(options: RetryOptions<Out> = {}): GenericLayer<unknown, Out> {
  const check = checkOptions('retry', options, OPTIONS)
  const { attempts = 3, baseMs = 100, capMs = 10_000, random = Math.random } = options
  const clock = clockOf(check, options.clock)
  check.count('attempts', attempts, { min: 1 })
  check.duration('baseMs', baseMs, { zero: true })
  check.duration('capMs', capMs, { zero: true })
  check.callback('random', random)
  check.callback('onRetry', options.onRetry)
  const addsKeys = check.oneOf('idempotencyKey', options.idempotencyKey ?? false, [true, false])
  const budgetOf = budgetsFrom(check, options.budget, clock)
  if (options.budget) options.budget.fundedByRetry = true
  const { failedWith, failed = (output: Out) => shouldRetry(output) || isTransient(output) } = options
  const sdkRetries = new SdkRetries(clock)

  /** A 429 is one account's trouble, and any other failure is the whole origin's. */
  function budgetFor(input: unknown, isThrottled: boolean): RetryBudget {
    const whose = isThrottled && isRequest(input) ? accountOf(input) : originOf(input)
    return isFromSdk(input) ? budgetOf(`sdk ${whose}`, SDK_BUDGET) : budgetOf(whose)
  }

  /** If the call may have another try, pays for it and returns the function that takes the payment back. */
  function payForRetry({ tries, verdict, best }: Call<Out>, input: unknown): (() => void) | undefined {
    if (verdict === 'final' || tries >= attempts) return undefined
    return budgetFor(input, responseIn(best)?.status === 429).withdraw()
  }

  async function verdictOn(result: Result<Out>, input: unknown, signal?: AbortSignal) {
    if (signal?.aborted) return 'left'
    const response = responseIn(result)
    const hasFailed = judge(result, signal, { failed, failedWith }) === 'failed'
    if (!hasFailed && response?.status !== 409) return 'done'
    if (response && (await isFinal(response, clock))) return 'final'
    const isRunning = response && (await rejectionOf(response, clock)) === 'in_progress'
    if (isRunning && isRequest(input) && isIdempotent(input)) return 'in_progress'
    if (!hasFailed) return 'done'
    return shouldRetry(response) || isSafeToRepeat(input, response) ? 'retry' : 'unsafe'
  }

  /** Sends a call until it succeeds or may not be sent again, and notes in `call` how it went. */
  async function tryUntilDone<I>(
    call: Call<Out>,
    send: Service<I, Out>,
    { given, copy, signal }: { given: I; copy: (() => I) | undefined; signal: AbortSignal | undefined },
  ): Promise<void> {
    let refund = call.repeats ? payForRetry(call, given) : nothing
    let pollUntil: number | undefined
    for (let sent = 1; refund; sent++) {
      const fresh = copy?.() ?? given
      const input = addsKeys ? withKey(fresh, call) : fresh
      const latest = await attempt(send, input, signal)
      if (wasRefused(latest)) {
        if (call.tries === 0) call.best = latest
        return refund()
      }
      if (call.verdict !== 'in_progress' && ++call.tries === 1 && !call.repeats) {
        for (const budget of new Set([budgetFor(input, false), budgetFor(input, true)])) budget.deposit()
      }
      call.verdict = await verdictOn(latest, input, signal)
      // An earlier 429 must not stand in for a try that may have taken effect.
      call.best = better(call.best, latest, ['done', 'left', 'unsafe'].includes(call.verdict))
      // Asking whether a try has ended is not another try, and the server does no work for it.
      const isPoll = call.verdict === 'in_progress'
      if (!copy || !(isPoll || call.verdict === 'retry')) return

      const response = responseIn(latest)
      const askedMs = (response && retryAfterMs(response.headers, clock.wall())) ?? 0
      const backoffMs = random() * (baseMs && Math.min(capMs, baseMs * 2 ** (sent - 1)))
      const waitMs = Math.max(askedMs, backoffMs, isPoll ? POLL.leastWaitMs : 0)
      if (isPoll) pollUntil ??= clock.now() + POLL.forMs
      if (askedMs > capMs || (isPoll && clock.now() + waitMs > Number(pollUntil))) return
      refund = isPoll ? nothing : payForRetry(call, input)
      if (!refund) return
      const cause = latest.threw ? latest.error : latest.output
      callHook(options.onRetry, { attempt: sent + 1, waitMs, cause, input })
      tracer?.retry(sent + 1, waitMs, cause)
      await sleep(clock, waitMs, signal).catch(nothing)
      if (signal?.aborted) {
        call.verdict = 'left'
        call.best = better(call.best, { threw: true, error: signal.reason }, true)
        return refund()
      }
    }
  }

  return defineLayer(
    'retry',
    <I, O extends Out>(inner: Service<I, O>): Service<I, O> =>
      async function retrying(given, signal) {
        signal?.throwIfAborted()
        const copy = hasBody(given) ? await copier(given, signal) : () => given
        const repeated = copy && isFromSdk(given) && (await sdkRetries.recall<O>(given, copy))
        const call: Call<O> = repeated || { tries: 0, verdict: 'done' }
        await tryUntilDone(call, inner, { given, copy, signal }).catch((error: unknown) => {
          drop(call.best)
          throw error
        })
        if (call.verdict !== 'done' && copy && isRequest(given)) await sdkRetries.giveUp(given, copy, call)
        return unwrap(call.best as Result<O>)
      },
  )
}
