import { once } from 'node:events'
import { get } from 'node:http'
import { Hono } from 'hono'
import { defaultExemptions, permitOf, protect, rateLimit, readiness } from 'hono-spillway'
import { manualClock } from 'hono-spillway/testing'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { routeName } from '../../src/layers/route-name.js'
import { deferred } from '../support/deferred.js'
import { listen } from '../support/serve.js'

function setUp(options) {
  const [clock, held] = [manualClock(), deferred()]
  const protection = protect({ clock, ...options })
  const app = new Hono()
    .use(protection)
    .get('/ready', readiness(protection))
    .get('/slow', (c) => held.promise.then(() => c.text('ok')))
    .all('*', (c) => c.text('ok'))
  async function status(path, init) {
    const answer = app.request(path, init)
    await clock.advance(5)
    return (await answer).status
  }
  return { clock, held, protection, app, status }
}

describe('exemptions, when the box is full', () => {
  test.each([
    ['/health', {}, 200],
    ['/health?full=1', { method: 'HEAD' }, 200],
    ['/assets/a.js', {}, 200],
    ['/static/deep/a.css', {}, 200],
    ['/healthz-x', {}, 503],
    ['/health/x', {}, 503],
    ['/assets-x/a.js', {}, 503],
    ['/health/../api', {}, 503],
    ['/assets/../api', {}, 503],
    ['//health', {}, 503],
    ['/health', { method: 'POST' }, 503],
    ['/api', { headers: { upgrade: 'websocket' } }, 503],
    ['/assets/socket', { headers: { upgrade: 'WebSocket' } }, 503],
  ])('%s %o gets %i', async (path, options, expected) => {
    // node:http sends the path as written, where fetch would tidy it.
    const { port } = await listen(new Hono().use(protect({ maxInFlight: 0 })).all('*', (c) => c.text('ok')))
    const [response] = await once(
      get({ host: '127.0.0.1', port, path, agent: false, ...options }),
      'response',
    )
    expect(response.resume().statusCode).toBe(expected)
  })

  test('exempt replaces the list, or is a predicate', async () => {
    const statuses = async (exempt) => {
      const { status } = setUp({ maxInFlight: 0, exempt })
      return [await status('/health'), await status('/ping')]
    }
    expect(await statuses(['/ping'])).toEqual([503, 200])
    expect(await statuses([...defaultExemptions, '/ping'])).toEqual([200, 200])
    expect(await statuses((c) => c.req.path === '/ping')).toEqual([503, 200])
    expect(await statuses(() => Promise.resolve(false))).toEqual([503, 503])
    expect(() => protect({ exempt: async () => true })).toThrow(/exempt .* must be synchronous/)
    for (const path of ['ping', '/assets*', '/users/:id'])
      expect(() => protect({ exempt: [path] })).toThrow(/an entry of exempt/)
  })

  test('exempt paths are not charged to the caller', async () => {
    const { status } = setUp({ rateLimit: { limit: 1, windowMs: 60_000 } })
    expect([await status('/health'), await status('/'), await status('/'), await status('/health')]).toEqual([
      200, 200, 429, 200,
    ])
  })
})

test('the in-flight cap counts overdue work, and only that fails readiness', async () => {
  const { clock, held, app, status } = setUp({ maxInFlight: 1, deadlineMs: 100 })
  const slow = app.request('/slow')
  await clock.advance(5)
  expect([await status('/'), await status('/ready')]).toEqual([503, 200])
  await clock.advance(100)
  expect([(await slow).status, await status('/'), await status('/ready')]).toEqual([503, 503, 503])
  held.resolve()
  await clock.advance(5)
  expect([await status('/'), await status('/ready')]).toEqual([200, 200])
})

test.each([50, 500])('drain refuses new work and resolves when work of %i ms has ended', async (workMs) => {
  const { clock, held, protection, app, status } = setUp({ deadlineMs: 100 })
  const slow = app.request('/slow')
  await clock.advance(5)
  const drained = vi.fn()
  protection.drain().then(drained)
  expect([await status('/'), await status('/ready'), await status('/health')]).toEqual([503, 503, 200])
  await clock.advance(workMs)
  expect(drained).not.toHaveBeenCalled()
  held.resolve()
  await clock.advance(0)
  expect(drained).toHaveBeenCalled()
  expect((await slow).status).toBe(workMs < 100 ? 200 : 503)
})

test('a skipped request has an inert permit', async () => {
  const protection = protect({ skip: () => true })
  const app = new Hono().use(protection).get('/', (c) => c.json(permitOf(c, protection).ok))
  expect(await (await app.request('/')).json()).toBe(true)
})

test('mounted twice, it takes one slot', async () => {
  const protection = protect({ maxInFlight: 1 })
  const app = new Hono().use(protection).route(
    '/',
    new Hono().use(protection).get('/', (c) => c.text('ok')),
  )
  expect((await app.request('/')).status).toBe(200)
})

test('onRefusal sees the refusals of every stage', async () => {
  const seen = []
  const onRefusal = (_, { reason }) => void seen.push(reason)
  const { clock, app, status } = setUp({
    maxInFlight: 1,
    deadlineMs: 100,
    rateLimit: { limit: 2, windowMs: 60_000 },
    onRefusal,
  })
  app.request('/slow')
  await clock.advance(5)
  await status('/')
  await status('/')
  await clock.advance(100)
  expect(seen).toEqual(['server_busy', 'rate_limited', 'request_timeout'])
})

test("a 503's Retry-After is spread upward", async () => {
  const protection = protect({ maxInFlight: 1 })
  protection.gates[0].enter()
  const app = new Hono().use(protection)
  const waits = new Set()
  for (let i = 0; i < 100; i++) waits.add((await app.request('/')).headers.get('retry-after'))
  expect([...waits].sort()).toEqual(['1', '2', '3'])
})

test("fake timers in an app's own tests do not make requests hang", async () => {
  onTestFinished(() => vi.useRealTimers())
  const app = new Hono().use(protect()).get('/', (c) => c.text('ok'))
  const statuses = [(await app.request('/')).status]
  vi.useFakeTimers()
  vi.advanceTimersByTime(3_600_000)
  statuses.push((await app.request('/')).status)
  vi.useRealTimers()
  statuses.push((await app.request('/')).status)
  expect(statuses).toEqual([200, 200, 200])
})

test('trailing middleware and a page fallback do not merge routes into one limit', async () => {
  const names = []
  const ok = (c) => c.text('ok')
  const app = new Hono()
    .use((c, next) => names.push(routeName(c)) && next())
    .all('/rpc/a', ok)
    .get('/files/*', ok)
    .get('/users/:id', ok)
    .use((_, next) => next())
    .get('*', ok)
  for (const path of ['/rpc/a', '/files/x', '/users/7', '/other']) await app.request(path)
  expect(names).toEqual(['ALL /rpc/a', 'GET /files/*', 'GET /users/:id', 'GET /*'])
})

test.each([
  ['before protect', (tag) => [tag, protect({ maxInFlight: 0 })], 503],
  ['after protect', (tag) => [protect(), tag, rateLimit({ limit: 0, windowMs: 1000 })], 429],
  ['by its priority', (tag) => [protect({ maxInFlight: 0, priority: (c) => void tag(c, () => {}) })], 503],
  ['by its skip', (tag) => [protect({ maxInFlight: 0, skip: (c) => tag(c, () => false) })], 503],
  ['by its exempt', (tag) => [protect({ maxInFlight: 0, exempt: (c) => tag(c, () => false) })], 503],
  ['by its onRefusal', (tag) => [protect({ maxInFlight: 0, onRefusal: (c) => tag(c, () => {}) })], 503],
  [
    'by its rate',
    (tag) => [protect({ rateLimit: { limit: 0, windowMs: 1000, key: (c) => tag(c, () => 'ann') } })],
    429,
  ],
])('a refusal keeps a header that was set %s', async (_, layers, status) => {
  function tag(c, next) {
    c.header('x-request-id', '7')
    return next()
  }
  const answer = await new Hono().use(...layers(tag)).request('/')
  expect([answer.status, answer.headers.get('x-request-id')]).toEqual([status, '7'])
})
