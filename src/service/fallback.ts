// A second-best answer when a call fails or is refused. A caller who has left gets none.

import { hasBody, isResponse } from './http.js'
import { copier } from './replay.js'
import { attempt, checkOptions, drop, type FailureOptions, judge, unwrap, wasRefused } from './result.js'
import { defineLayer, type GenericLayer, type Service } from './service.js'

export type FallbackOptions<O = unknown> = FailureOptions<O>

/**
 * Answers with `substitute` instead. Its `cause` is the error that was thrown, or the output that failed. A Request
 * reaches it unread, unless its body is a stream.
 *
 * @example
 * const odds = stack(fallback(() => lastKnownOdds), guard(oddsBreaker), timeout(500))(fetchOdds)
 */
export function fallback<Own, In = unknown, Out = unknown>(
  substitute: (cause: unknown, input: In, signal?: AbortSignal) => Own | Promise<Own>,
  options: FallbackOptions<Out> = {},
): GenericLayer<In, Out, Own> {
  const check = checkOptions('fallback', options, [])
  if (typeof substitute !== 'function')
    check.fail('substitute', substitute, 'a function, such as () => value')

  return defineLayer(
    'fallback',
    <I extends In, O extends Out>(inner: Service<I, O>): Service<I, O | Own> =>
      async function withFallback(input, signal) {
        const copy = hasBody(input) ? await copier(input, signal) : undefined
        const result = await attempt(inner, copy?.() ?? input, signal)
        if (signal?.aborted) return unwrap(result)
        if (!wasRefused(result) && judge(result, signal, options) !== 'failed') return unwrap(result)
        const cause = result.threw ? result.error : result.output
        let output: Own | undefined
        try {
          output = await substitute(cause, copy?.() ?? input, signal)
          return output
        } finally {
          const passedOn = isResponse(output) && isResponse(cause) && output.body === cause.body
          if (!passedOn) drop(result)
        }
      },
  )
}
