// The outbound layers together with the inbound ones, over real sockets.

import { Hono } from 'hono'
import { expect, test, vi } from 'vitest'
import {
  admit,
  breaker,
  deadline,
  fetchWith,
  guard,
  protect,
  rate,
  rateLimit,
  requestSignal,
  retry,
} from '../../src/index.js'
import { manualClock } from '../../src/testing.js'
import { deferred } from '../support/deferred.js'
import { listen } from '../support/serve.js'

test("a POST that a Spillway server refuses waits out that server's Retry-After, and then passes", async () => {
  const clock = manualClock()
  const limit = rateLimit({ limit: 1, windowMs: 3000, clock })
  const { url } = await listen(
    new Hono().use(protect(), limit).post('/', async (c) => c.text(await c.req.text())),
  )
  const api = fetchWith(retry({ clock }))
  await api(url, { method: 'POST', body: 'first' })
  const second = api(url, { method: 'POST', body: 'second' })
  await vi.waitUntil(() => clock.timers, 10_000)
  await clock.advance(2999)
  expect(clock.timers).toBe(1)
  await clock.advance(1)
  expect(await (await second).text()).toBe('second')
  expect(limit.gates[0].stats()).toMatchObject({ admitted: 2, refused: { rate_limited: 1 } })
})

test("a handler's outbound call stops at its deadline, and the remote service is not blamed", async () => {
  const clock = manualClock()
  const received = []
  const remote = await listen(
    new Hono().get('/', (c) => received.push(c.req.raw.signal) && deferred().promise),
  )
  const odds = breaker({ failures: 1 })
  const api = fetchWith(retry({ baseMs: 0 }), guard(odds))
  const { url } = await listen(
    new Hono()
      .get('/', deadline(100, { clock }), (c) => api(remote.url, { signal: requestSignal(c) }))
      .onError((_error, c) => c.body(null, 500)),
  )
  const answer = fetch(url)
  await vi.waitUntil(() => received.length, 10_000)
  await clock.advance(100)
  expect((await (await answer).json()).code).toBe('request_timeout')
  await vi.waitUntil(() => received[0].aborted, 10_000)
  expect(odds.stats()).toMatchObject({ state: 'closed', admitted: 1, active: 0 })
})

test.each([
  ['a bare app', () => new Hono()],
  [
    'an app with its own onError',
    () => new Hono().use(protect()).onError((_error, c) => c.text('oops', 500)),
  ],
])('a RefusedError that escapes a handler of %s is a 503 problem with Retry-After', async (_name, build) => {
  const send = guard(rate({ name: 'sms', limit: 1, windowMs: 60_000, clock: manualClock() }))(
    async () => 'sent',
  )
  const { url } = await listen(build().get('/', async (c) => c.text(await send())))
  await fetch(url)
  const response = await fetch(url)
  expect([response.status, response.headers.get('content-type')]).toEqual([503, 'application/problem+json'])
  expect(Number(response.headers.get('retry-after'))).toBeGreaterThanOrEqual(60)
  expect(await response.json()).toMatchObject({ status: 503, 'violated-policies': ['sms'] })
})

test('a breaker works inbound through admit', async () => {
  const clock = manualClock()
  const statuses = [500, 404, 500, 500, 200, 200]
  const app = new Hono().get('/', admit(breaker({ failures: 2, coolDownMs: 5000, clock })), (c) =>
    c.body(null, statuses.shift()),
  )
  for (let i = 0; i < 4; i++) await app.request('/')
  expect(await (await app.request('/')).json()).toMatchObject({ status: 503, code: 'circuit_open' })
  await clock.advance(5000)
  expect([(await app.request('/')).status, (await app.request('/')).status]).toEqual([200, 200])
})
