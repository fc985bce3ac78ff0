// Races a slow call against a second copy. The first good answer wins, the loser is aborted and its response
// freed, and the winner is never aborted. A Request is hedged only if it changes nothing: even an idempotent
// write could land late, on top of the caller's next one.

import { type Clock, clockOf } from '../admission/core/clock.js'
import { childScope } from '../engine/scope.js'
import { hasBody, isRequest, isSafe, isTransient, originOf } from './http.js'
import type { FailureOptions } from './result.js'
import { attempt, better, checkOptions, drop, judge, unwrap, wasRefused } from './result.js'
import { budgetsFrom, type RetryBudget } from './retry-budget.js'
import { defineLayer, type GenericLayer, type Service } from './service.js'

export interface HedgeOptions<O = unknown> extends FailureOptions<O> {
  /** How long the first call may take before the second starts. Its 95th percentile is a good choice. */
  afterMs: number
  /** Pays for second calls. By default each origin has a `retryBudget()` of its own. */
  budget?: RetryBudget | false | undefined
  /** Whether an output is too poor to win the race. By default a Response that `retry` would repeat is. */
  failed?: ((output: O) => boolean) | undefined
  clock?: Clock | undefined
}

/**
 * Starts a second call when the first is slow, and returns whichever succeeds first.
 *
 * @example
 * const api = fetchWith(timeout(2000), hedge({ afterMs: 150 }))
 */
export function hedge<Out = unknown>(options: HedgeOptions<Out>): GenericLayer<unknown, Out> {
  const check = checkOptions('hedge', options, ['afterMs', 'budget', 'clock'])
  const clock = clockOf(check, options.clock)
  const afterMs = check.duration('afterMs', options.afterMs, { zero: true })
  const budgetOf = budgetsFrom(check, options.budget, clock)
  const rules = { ...options, failed: options.failed ?? isTransient }

  return defineLayer(
    'hedge',
    <I, O extends Out>(inner: Service<I, O>): Service<I, O> =>
      async function hedged(input, signal) {
        if (isRequest(input) && (!isSafe(input) || hasBody(input))) return inner(input, signal)
        const budget = budgetOf(originOf(input))
        function start() {
          const scope = childScope(signal)
          return { scope, result: attempt(inner, input, scope.signal).finally(() => scope.close()) }
        }

        const first = start()
        const isSlow = await new Promise<boolean>((resolve) => {
          const cancelTimer = clock.after(afterMs, () => resolve(true))
          first.result.then((result) => {
            cancelTimer()
            if (!budget.fundedByRetry && !wasRefused(result) && !signal?.aborted) budget.deposit()
            resolve(false)
          })
        })
        const refund = isSlow && !signal?.aborted && budget.withdraw()
        if (!refund) return unwrap(await first.result)
        const second = start()
        second.result.then((result) => wasRefused(result) && refund())

        const slower = await Promise.race([first.result.then(() => second), second.result.then(() => first)])
        const early = await (slower === first ? second : first).result
        let isOver = true
        try {
          isOver = judge(early, signal, rules) === 'ok'
          return unwrap(isOver ? early : better(early, await slower.result, signal?.aborted))
        } finally {
          if (isOver) {
            slower.scope.close()
            slower.scope.abort(new DOMException('Another copy of this call answered first', 'AbortError'))
            slower.result.then(drop)
          }
        }
      },
  )
}
