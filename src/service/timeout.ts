// Bounds a call in time, and the silence within its body. The caller is answered on time even if the inner call ignores
// its signal, and a call that has answered is never aborted. A body's time runs only while a read waits for the source,
// so a caller who reads slowly, or not at all, is never taken for a provider that has stalled.

import { nothing, onAbort } from '../admission/core/abort.js'
import { type Clock, clockOf } from '../admission/core/clock.js'
import { checker } from '../admission/core/options.js'
import { childScope } from '../engine/scope.js'
import { watchBody } from '../engine/watch-body.js'
import { hasUnreadBody, withBody } from './http.js'
import { attempt, drop, type Result, unwrap } from './result.js'
import { defineLayer, type GenericLayer, type Service } from './service.js'
import { TimeoutError } from './timeout-error.js'

export interface TimeoutOptions {
  clock?: Clock | undefined
}

export type IdleTimeoutOptions = TimeoutOptions

function checkedClock(owner: string, ms: number, options: TimeoutOptions): Clock {
  const check = checker(owner)
  check.duration('ms', ms, { endless: true })
  check.known(options, ['clock'])
  return clockOf(check, options.clock)
}

/**
 * Aborts the inner call and throws `TimeoutError` after `ms`. Around `fetch` it ends when the response begins.
 *
 * @example
 * const lookUp = timeout(2000)((id: string, signal) => users.find(id, { signal }))
 */
export function timeout(ms: number, options: TimeoutOptions = {}): GenericLayer {
  const clock = checkedClock('timeout', ms, options)
  return defineLayer(
    'timeout',
    <I, O>(inner: Service<I, O>): Service<I, O> =>
      async function timed(input, signal) {
        const scope = childScope(signal)
        const own = scope.signal
        const cancelTimer = ms < Infinity ? clock.after(ms, () => scope.abort(new TimeoutError(ms))) : nothing
        let stopListening = nothing
        const result = await new Promise<Result<O>>((resolve) => {
          stopListening = onAbort(own, () => resolve({ threw: true, error: own.reason }))
          attempt(inner, input, own).then((result) => (own.aborted ? drop(result) : resolve(result)))
        })
        cancelTimer()
        stopListening()
        scope.close()
        return unwrap(result)
      },
  )
}

/**
 * Breaks a Response's body with `TimeoutError`, and frees its connection, when no chunk comes for `ms`.
 *
 * @example
 * const api = fetchWith(timeout(10_000), idleTimeout(30_000))
 */
export function idleTimeout(ms: number, options: IdleTimeoutOptions = {}): GenericLayer {
  const clock = checkedClock('idleTimeout', ms, options)
  const idle = { ms, error: () => new TimeoutError(ms, `The response's body sent nothing for ${ms} ms`) }
  return defineLayer(
    'idleTimeout',
    <I, O>(inner: Service<I, O>): Service<I, O> =>
      async function withIdleTimeout(input, signal) {
        const output = await inner(input, signal)
        if (ms === Infinity || !hasUnreadBody(output)) return output
        return withBody(output, watchBody(output.body, { clock, idle, stallMs: Infinity, ended: nothing }))
      },
  )
}
