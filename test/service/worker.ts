// The Worker that workerd.test.ts runs. Everything is built at module scope, where Workers forbid the most.

import { breaker } from '../../src/admission/breaker/breaker.js'
import {
  balance,
  fallback,
  fetchWith,
  followLimits,
  guard,
  hedge,
  idleTimeout,
  protectFetch,
  retry,
  retryBudget,
  sendTo,
  timeout,
} from '../../src/service/index.js'

const budget = retryBudget()
const api = fetchWith(
  fallback((cause) => new Response(cause.name ?? `status ${cause.status}`)),
  (inner) => (request, signal) => inner(new Request(request, { headers: { 'x-rebuilt': 'yes' } }), signal),
  retry({ baseMs: 1, budget }),
  hedge({ afterMs: 20_000, budget }),
  guard(breaker()),
  timeout(20_000),
)
const hasty = fetchWith(timeout(10))
const circuit = breaker({ failures: 1 })
const streaming = fetchWith(guard(circuit, { until: 'body' }), idleTimeout(100))
const following = fetchWith(
  (send) => balance([sendTo({ headers: { 'x-key': 'one' } })(send)]),
  followLimits(),
)

const protectedApi = protectFetch({ idempotencyKey: true })

const cases = {
  protect: (origin) => protectedApi(`${origin}/busy`, { method: 'POST', body: 'order' }),
  async stall(origin) {
    const error = await (await streaming(`${origin}/endless`)).text().catch((error) => error)
    return new Response(`${error.message}: ${circuit.stats().state}`)
  },
  follow: (origin) => following(`${origin}/limited`, { method: 'POST', body: 'order' }),
  remade: (origin) => protectFetch({ name: 'remade' })(`${origin}/spent`),
  replay: (origin) => api(`${origin}/flaky`, { method: 'PUT', body: 'order' }),
  stream: (origin) => api(`${origin}/flaky`, { method: 'PUT', body: new Blob(['order']).stream() }),
  timeout: (origin) => hasty(`${origin}/hang`),
  async abort(origin) {
    const caller = new AbortController()
    const response = await api(`${origin}/endless`, { signal: caller.signal })
    const reading = response.text()
    caller.abort()
    return new Response(await reading)
  },
}

export default {
  fetch: (request, env) =>
    cases[new URL(request.url).pathname.slice(1)](env.ORIGIN).catch((error) => new Response(error.name)),
}
