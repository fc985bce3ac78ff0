// `fetch` behind layers. The layers see a Request and a signal, and the caller gets the very Response that
// `fetch` gave. Once it has begun only the caller's own signal can cut its body.

import { checker } from '../admission/core/options.js'
import { childScope, ScopeKey } from '../engine/scope.js'
import { followForBody } from './body-abort.js'
import { isRequest, referrerOf } from './http.js'
import { joinLayers, type LayerFor } from './service.js'

export interface FetchWithOptions {
  /** Sends each request: the global `fetch` by default, or an app's, a service binding's or a test's. */
  fetch?: ((request: Request, init: RequestInit) => Response | Promise<Response>) | undefined
}

/** What the layers know of a call that its Request cannot tell. */
interface FetchCall {
  /** The caller's own signal, which outlives every scope and so can still end the response's body. */
  signal: AbortSignal | undefined
  /** Held because a Request's signal stops following its source once the Request is collected. */
  input: RequestInfo | URL
  /** The body was given as a string, bytes, a Blob or a form. */
  replayable: boolean
  /** Options that only one runtime's `fetch` reads, such as `dispatcher`. */
  extras: RequestInit
  /** A try has got a 429. */
  wasThrottled?: boolean
}

export const FETCH_CALL = /* @__PURE__ */ new ScopeKey<FetchCall>()

type FetchLayer = LayerFor<Request, Response>

function isStream(body: BodyInit): boolean {
  return typeof body === 'object' && ('getReader' in body || Symbol.asyncIterator in body)
}

/**
 * A drop-in `fetch` that goes through the layers, outermost first. Options, if any, come before them.
 *
 * @example
 * const api = fetchWith(retry(), guard(breaker({ name: 'odds' })), timeout(2000))
 * app.get('/odds', (c) => api('https://odds.example/today', { signal: requestSignal(c) }))
 */
export function fetchWith(...layers: FetchLayer[]): typeof fetch
export function fetchWith(options: FetchWithOptions, ...layers: FetchLayer[]): typeof fetch
export function fetchWith(...parts: (FetchLayer | FetchWithOptions)[]): typeof fetch {
  const [first] = parts
  const hasOptions = typeof first === 'object' && first !== null && !('enter' in first)
  const options = (hasOptions ? parts.shift() : {}) as FetchWithOptions
  const check = checker('fetchWith')
  check.known(options, ['fetch'])
  check.callback('fetch', options.fetch)
  // The global is read at each call, as mocks and tracers expect, unless this function has taken its place.
  const original = globalThis.fetch
  const underlying = () => options.fetch ?? (globalThis.fetch === layeredFetch ? original : globalThis.fetch)
  const service = joinLayers('fetchWith', parts as FetchLayer[])(send)

  /** The innermost service. It gives `fetch` a signal of its own, because `fetch` leaves a listener on it. */
  async function send(request: Request, signal?: AbortSignal): Promise<Response> {
    const call = FETCH_CALL.find(signal)
    const scope = childScope(signal)
    try {
      const init = { ...call?.extras, ...referrerOf(request), signal: scope.signal }
      const response = await underlying()(request, init)
      const callers = call ? call.signal : signal
      if (callers && response.body) followForBody(response.body, callers, scope, call?.input)
      return response
    } finally {
      scope.close()
    }
  }

  async function layeredFetch(input: RequestInfo | URL, given?: RequestInit): Promise<Response> {
    // `fetch(url, request)` is how Workers forward a request.
    if (isRequest(given)) return layeredFetch(new Request(input, given))
    const init = given ?? {}
    const signal = init.signal === undefined && isRequest(input) ? input.signal : (init.signal ?? undefined)
    signal?.throwIfAborted()
    // A Request made with the caller's signal would leave a listener on it.
    const request = new Request(input, { ...referrerOf(input), ...init, signal: null })
    const scope = childScope(signal)
    FETCH_CALL.set(scope, {
      signal,
      input,
      replayable: init.body != null && !isStream(init.body),
      extras: Object.fromEntries(Object.entries(init).filter(([option]) => !(option in request))),
    })
    try {
      return await service(request, scope.signal)
    } finally {
      scope.close()
    }
  }
  return layeredFetch
}
