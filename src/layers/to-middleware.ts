// Mounts a Layer on a Hono app, with the rest of the chain as its inner service, which runs at most once.
// If the layer answers while the handler is still running, the handler can no longer change the answer.

import type { Context, MiddlewareHandler, Next } from 'hono'
import { onAbort } from '../admission/core/abort.js'
import { systemClock } from '../admission/core/clock.js'
import { show } from '../admission/core/options.js'
import { refusal } from '../admission/core/refusal.js'
import type { Result } from '../engine/runner.js'
import { Scope, ScopeKey } from '../engine/scope.js'
import { discard, isResponse } from '../service/http.js'
import { attempt, drop } from '../service/result.js'
import { joinLayers, type LayerFor } from '../service/service.js'
import { TimeoutError } from '../service/timeout-error.js'
import { answerEarly, cutUpload } from './answer-early.js'
import { answerEscapedRefusal } from './refusal-response.js'
import { answerOf, requestSignal, stateOf } from './request-state.js'
import { replaceResponse } from './response.js'

/** One request's way through the layer. */
interface Call {
  readonly c: Context
  readonly next: Next
  /** The rest of the chain, once the layer has called it. */
  work?: Promise<void>
  running?: boolean
  /** The layer's answer has been taken, so it is too late to start the handler. */
  answered?: boolean
  /** Kept here as well as thrown, because a retrying layer would swallow it. */
  misuse?: Error
}

const CALLED_TWICE =
  'toMiddleware: the layer called its inner service twice, but Hono runs a handler only once; ' +
  'retry and hedge belong around outbound calls, in fetchWith or stack'
const UNKNOWN_REQUEST =
  'toMiddleware: cannot tell which request this call belongs to; ' +
  'a layer that replaces the request must pass on the signal it was given: inner(request, signal)'
const NO_RESPONSE = 'toMiddleware: the handler gave no response; return one, or await next()'

/** From here on `requestSignal(c)` is that of a new scope, inside the present one. */
function narrow(c: Context): Scope {
  const state = stateOf(c)
  state.innermost = new Scope(state.innermost.signal)
  return state.innermost
}

async function runRest(call: Call, request: Request, signal?: AbortSignal): Promise<Response> {
  const { c } = call
  if (call.work) {
    call.misuse = new Error(CALLED_TWICE)
    throw call.misuse
  }
  if (call.answered) throw new Error('toMiddleware: the layer called its inner service after answering')
  if (signal && signal !== requestSignal(c)) {
    const scope = narrow(c)
    onAbort(signal, () => scope.abort(signal.reason))
  }
  if (request !== c.req.raw) {
    c.req.raw = request
    if (request.body && !request.bodyUsed) c.req.bodyCache = {}
  }
  call.running = true
  call.work = call.next()
  await call.work.finally(() => {
    call.running = false
  })
  // Once the layer has answered, `c.res` is that answer, and a layer would free it as a late response.
  if (call.answered || stateOf(c).timedOut) return new Response(null, { status: 503 })
  if (c.error) await answerEscapedRefusal(c)
  const response = answerOf(c)
  if (!response) throw new Error(NO_RESPONSE)
  return response
}

/** A timeout is answered here, as a deadline is. Any other error goes to the app's `onError`. */
function responseOf(result: Result<Response>, misuse: Error | undefined): Response {
  if (misuse) throw misuse
  if (result.threw) {
    if (result.error instanceof TimeoutError) return result.error.getResponse()
    throw result.error
  }
  if (isResponse(result.output)) return result.output
  throw new TypeError(`toMiddleware: the layer returned ${show(result.output)}; it must return a Response`)
}

/**
 * Makes a Hono middleware of a layer, so that one layer can serve `fetchWith` and an app alike.
 *
 * @example
 * const logged: Layer<Request, Response> = (inner) => async (request, signal) => {
 *   const response = await inner(request, signal)
 *   console.log(request.url, response.status)
 *   return response
 * }
 * app.use(toMiddleware(logged))
 */
export function toMiddleware(layer: LayerFor<Request, Response>): MiddlewareHandler {
  // The layer is applied once, since it may keep state, so its inner service has to find each call's request:
  // by the signal or the Request that it was given, or else because the call came before any `await`.
  const callInScope = new ScopeKey<Call>()
  const calls = new WeakMap<Request, Call>()
  let entering: Call | undefined
  const service = joinLayers('toMiddleware', [layer])(async (request, signal) => {
    const call = callInScope.find(signal) ?? calls.get(request) ?? entering
    if (!call) throw new Error(UNKNOWN_REQUEST)
    return runRest(call, request, signal)
  })

  return async function layered(c, next) {
    const call: Call = { c, next }
    const prepared = c.newResponse(null).headers
    const scope = narrow(c)
    const { signal } = scope
    callInScope.set(scope, call)
    calls.set(c.req.raw, call)
    entering = call
    const pending = attempt(service, c.req.raw, signal)
    entering = undefined
    const result = await pending
    call.answered = true
    if (!call.work) stateOf(c).isTurnedAway = true
    // A deadline has answered. Slots between it and this layer stay taken until the handler ends.
    if (stateOf(c).timedOut) {
      drop(result)
      return call.work
    }
    // The client has left, which is no error for the log.
    if (result.threw && signal.aborted && result.error === signal.reason) {
      await call.work
      return c.finalized ? undefined : c.body(null, 503)
    }

    let response: Response
    try {
      response = responseOf(result, call.misuse)
    } catch (error) {
      // What `onError` returns would inherit the handler's headers, a stale length too.
      if (c.finalized) {
        discard(c.res)
        replaceResponse(c, new Response(null, { status: 500, headers: prepared }))
      }
      throw error
    }
    if (response === answerOf(c)) return
    if (c.finalized && response.body !== c.res.body) discard(c.res)
    const missing = [...prepared].filter(([name]) => !response.headers.has(name))
    replaceResponse(c, response)
    if (result.threw) {
      stateOf(c).isLate = true
      stateOf(c).report?.(refusal('timeout', { reason: 'request_timeout' }), false)
    }
    for (const [name, value] of missing) c.header(name, value, { append: true })

    if (!call.work || !call.running) return
    answerEarly(c, c.res, call.work, systemClock)
    const { aborted, reason } = requestSignal(c)
    if (aborted) cutUpload(c, reason)
  }
}
