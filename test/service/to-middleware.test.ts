import { Hono } from 'hono'
import { cors } from 'hono/cors'
import { expect, test } from 'vitest'
import {
  admit,
  deadline,
  fallback,
  hedge,
  requestSignal,
  retry,
  slots,
  stack,
  timeout,
} from '../../src/index.js'
import { toMiddleware } from '../../src/layers/to-middleware.js'
import { manualClock } from '../../src/testing.js'
import { deferred } from '../support/deferred.js'
import { listen } from '../support/serve.js'
import { watch } from './support.js'

const appWith = (layer, handler = (c) => c.text('handled')) =>
  new Hono()
    .use(cors(), toMiddleware(layer))
    .all('/', handler)
    .onError((error, c) => c.text(error.message, 500))

const textOf = async (response) => (await response).text()
const stamped = (request) => new Request(request, { headers: { stamp: `${request.headers.get('who')}!` } })
const echoStamp = (c) => c.text(c.req.header('stamp'))

test('a layer changes the request on the way in and the response on the way out', async () => {
  const shout = (inner) => async (request, signal) => {
    const response = await inner(new Request(request, { body: `${await request.text()} in` }), signal)
    return new Response(`${await response.text()} out`, { status: 201 })
  }
  const { url } = await listen(appWith(shout, async (c) => c.text(await c.req.text())))
  const response = await fetch(url, { method: 'POST', body: 'x' })
  expect([response.status, await response.text()]).toEqual([201, 'x in out'])
  expect(response.headers.get('access-control-allow-origin')).toBe('*')
})

test('a layer is applied once, so it can keep state, and may answer alone', async () => {
  const onlyFirst = (inner) => {
    let calls = 0
    return async (request) => (calls++ ? Response.redirect('http://localhost/later') : inner(request))
  }
  const app = appWith(onlyFirst)
  expect([(await app.request('/')).status, (await app.request('/')).status]).toEqual([200, 302])
})

test.each([
  ['at once, with no signal', (inner) => (request) => inner(stamped(request))],
  ['later, with its signal', (inner) => async (request, signal) => inner(await stamped(request), signal)],
  [
    'later, inside a timeout',
    stack(timeout(20_000), (inner) => async (request, signal) => inner(await stamped(request), signal)),
  ],
])('overlapping requests that are replaced %s each get their own answer', async (_name, layer) => {
  const app = appWith(layer, echoStamp)
  const answers = ['a', 'b'].map((who) => textOf(app.request('/', { headers: { who } })))
  expect(await Promise.all(answers)).toEqual(['a!', 'b!'])
})

test.each([
  [(inner) => async (request) => inner(request).then(() => inner(request)), /called its inner service twice/],
  [retry({ baseMs: 0 }), /called its inner service twice/],
  [hedge({ afterMs: 0 }), /called its inner service twice/],
  [(inner) => async (request) => inner(await stamped(request)), /must pass on the signal/],
  [() => async () => 'text', /returned "text"; it must return a Response/],
])('misuse %# gets a clear error, and the handler runs at most once', async (layer, message) => {
  let runs = 0
  const app = appWith(layer, async (c) => {
    runs++
    await new Promise((resolve) => setTimeout(resolve, 0))
    await new Promise((resolve) => setTimeout(resolve, 0))
    return c.text('busy', 503)
  })
  expect(await textOf(app.request('/'))).toMatch(message)
  expect(runs).toBeLessThan(2)
})

test("a handler's error reaches the layer as a 500", async () => {
  const app = appWith(
    fallback((cause) => new Response(`after ${cause.status}`)),
    () => Promise.reject(new Error('down')),
  )
  expect(await textOf(app.request('/'))).toBe('after 500')
})

test.each([
  ['alone', [], 503, /request_timeout/],
  ['inside a fallback', [fallback(() => new Response('spare'))], 200, /spare/],
])(
  'a timeout %s aborts the handler, which can no longer change the answer',
  async (_name, outer, status, body) => {
    const clock = manualClock()
    const [slowOuter, slowHandler] = [deferred(), deferred()]
    let signal = null
    const app = new Hono()
      .use((_c, next) => next().then(() => slowOuter.promise))
      .use(toMiddleware(stack(...outer, timeout(100, { clock }))))
      .get('/', async (c) => {
        signal = requestSignal(c)
        await slowHandler.promise
        c.header('set-cookie', 'late=1')
        throw new Error('late')
      })
      .onError((error, c) => c.text(error.message, 500))
    const answer = app.request('/')
    await clock.advance(100)
    expect(signal.aborted).toBe(true)
    slowHandler.resolve()
    await clock.advance(0)
    slowOuter.resolve()
    const response = await answer
    expect([response.status, response.headers.get('set-cookie')]).toEqual([status, null])
    expect(await response.text()).toMatch(body)
  },
)

test('a deadline outside it still answers, and its slot is held until the handler ends', async () => {
  const clock = manualClock()
  const gate = slots({ max: 1 })
  const handler = deferred()
  const app = new Hono()
    .use(deadline(50, { clock }), admit(gate), toMiddleware(timeout(100, { clock })))
    .get('/', () => handler.promise)
  const seen = watch(app.request('/'))
  await clock.advance(50)
  expect([(await seen.output.json()).code, gate.stats().active, clock.timers]).toEqual([
    'request_timeout',
    1,
    0,
  ])
  handler.resolve(new Response('late'))
  await clock.advance(0)
  expect(gate.stats().active).toBe(0)
})

test('a client that leaves aborts the handler and is no error', async () => {
  const client = new AbortController()
  const app = appWith(timeout(20_000), async (c) => {
    client.abort()
    return c.text(`aborted: ${requestSignal(c).aborted}`)
  })
  expect(await textOf(app.request('/', { signal: client.signal }))).toBe('aborted: true')
})

test('a handler that forgets to answer is an error, not an empty 200', async () => {
  const response = await appWith(stack(), () => {}).request('/')
  expect([response.status, await response.text()]).toEqual([500, expect.stringMatching(/no response/)])
})

test("a layer that throws after the handler frees its body and drops that body's headers", async () => {
  const failing = (inner) => (request) => inner(request).then(() => Promise.reject(new Error('bad')))
  const cancelled = deferred()
  const app = appWith(
    failing,
    () =>
      new Response(new ReadableStream({ cancel: cancelled.resolve }), {
        headers: { 'content-length': '999' },
      }),
  )
  const response = await app.request('/')
  expect([await response.text(), response.headers.get('content-length')]).toEqual(['bad', null])
  expect(response.headers.get('access-control-allow-origin')).toBe('*')
  await cancelled.promise
})
