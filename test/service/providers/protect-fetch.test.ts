import { Hono } from 'hono'
import { createStore, metrics, protect, protectFetch, TimeoutError } from 'hono-spillway'
import { describe, expect, test, vi } from 'vitest'
import { sleep } from '../../../src/admission/core/clock.js'
import { mapDriver } from '../../stores/map-driver.js'
import { deferred } from '../../support/deferred.js'
import { eventually } from '../../support/eventually.js'
import { listen } from '../../support/serve.js'
import { watch } from '../support.js'
import { CHAT, later, post, setUp } from './support.js'

const openCalls = (api) => api.gates.at(-1).stats().active

test('a two-minute completion, and a stream that is silent for five, are not cut', async () => {
  const { clock, call, advance } = setUp(protectFetch, async () => {
    await sleep(clock, 120_000)
    async function start(body) {
      await sleep(clock, 300_000)
      body.enqueue(new TextEncoder().encode('thought'))
      body.close()
    }
    return new Response(new ReadableStream({ start }))
  })
  const seen = await call(CHAT, post('prompt'))
  await advance(120_000)
  const text = seen.output.text()
  await advance(300_000)
  expect(await text).toBe('thought')
})

test('headers that never come, and a body that stalls, end after ten minutes and free their slots', async () => {
  const { api, call, advance } = setUp(protectFetch, ({ body }) =>
    body === 'hang' ? deferred().promise : new Response(new ReadableStream()),
  )
  const hung = await call(CHAT, post('hang'))
  const stalled = watch((await call(CHAT, post('stall'))).output.text())
  await advance(0)
  expect(openCalls(api)).toBe(2)
  await advance(600_000)
  expect([hung.error, stalled.error]).toEqual([expect.any(TimeoutError), expect.any(TimeoutError)])
  expect(openCalls(api)).toBe(0)
})

test("open streams are bounded for each origin, and a cancelled one's slot goes to the next", async () => {
  const { call, advance } = setUp(
    (parts) => protectFetch({ ...parts, maxInFlight: 2 }),
    () => new Response(new ReadableStream()),
  )
  const [first, , third, fourth] = [await call(), await call(), await call(), await call()]
  expect([third, (await call('https://other.test/')).output.status]).toEqual([{}, 200])
  await first.output.body.cancel()
  await advance(10_000)
  expect([third.output.status, fourth.error.refusal.gate]).toEqual([200, 'provider-calls'])
})

test('short bodies that nobody reads hold no slot, and can still be read', async () => {
  const { url } = await listen(new Hono().post('/', (c) => c.text('received')))
  const api = protectFetch({ maxInFlight: 2 })
  const responses = await Promise.all(Array.from({ length: 20 }, () => api(url, post('event'))))
  await eventually(() => openCalls(api)).toBe(0)
  expect([await responses[0].text(), responses[0].url]).toEqual(['received', `${url}/`])
})

describe('made in a handler', () => {
  /** The statuses of so many requests to an app that makes it anew for each. */
  async function statuses(count, make, url, keyOf = () => 'ours') {
    const app = new Hono().use(protect()).get('/:i', (c) => make()(url, post('x', { 'x-api-key': keyOf(c) })))
    app.onError((error, c) => error.getResponse?.() ?? c.text(error.message, 418))
    const responses = []
    for (let i = 0; i < count; i++) responses.push(await app.request(`/${i}`))
    return responses.map(({ status }) => status)
  }
  const ok = () => new Response(null)
  const driver = mapDriver(Date.now)
  const sharedStore = () => createStore(driver, { timeoutMs: 10_000 })

  test.each([
    ['a circuit', () => new Response(null, { status: 500 }), 10],
    ['a pause', () => later(429, 60), 1],
  ])('it keeps %s from one request to the next', async (_name, answer, count) => {
    let reached = 0
    const { url } = await listen(new Hono().post('/', () => ++reached && answer()))
    const seen = await statuses(20, () => protectFetch({ name: 'llm', timeoutMs: 60_000 }), url)
    expect([reached, seen.at(-1)]).toEqual([count, 503])
  })

  test('other options, or another fetch, have gates of their own', () => {
    const made = [{}, { name: 'other' }, { attempts: 1 }, { fetch: ok }, { fetch: () => ok() }]
    expect(new Set(made.flatMap((options) => protectFetch(options).gates)).size).toBe(3 * made.length)
  })

  test('with a shared store that is made there too, as on Workers, it keeps its circuit', async () => {
    const fetch = vi.fn(() => new Response(null, { status: 500 }))
    const make = () => protectFetch({ name: 'stored', fetch, store: sharedStore(), cost: () => 1 })
    expect([(await statuses(20, make, CHAT)).at(-1), fetch.mock.calls.length]).toEqual([503, 10])
  })

  test('with a function that is new each time, first calls throw from the 51st in a minute', async () => {
    const logged = vi.spyOn(console, 'error').mockImplementation(() => {})
    const make = () => protectFetch({ name: 'remade', fetch: () => ok() })
    expect(await statuses(52, make, CHAT)).toEqual([...Array(50).fill(200), 418, 418])
    const kept = make()
    const call = () => kept(CHAT, post('x', { 'x-api-key': 'ours' }))
    await expect(call()).rejects.toThrow('made anew for each request')
    expect([(await call()).status, logged.mock.calls.length]).toEqual([200, 3])
    logged.mockRestore()
  })

  test('two that differ only in their fetch each keep their circuit', async () => {
    const fetches = [0, 1].map(() => vi.fn(() => new Response(null, { status: 500 })))
    let count = 0
    await statuses(40, () => protectFetch({ fetch: fetches[count++ % 2] }), CHAT)
    expect(fetches.map(({ mock }) => mock.calls.length)).toEqual([10, 10])
  })

  test.each([
    ['with a shared store', { store: sharedStore() }, undefined],
    ['for each tenant', {}, (c) => c.req.param('i')],
  ])('one that is made %s does not throw', async (name, options, keyOf) => {
    const make = () => protectFetch({ name, fetch: () => ok(), ...options })
    expect(await statuses(60, make, CHAT, keyOf)).toEqual(Array(60).fill(200))
  })
})

test('metrics() lists its gates', async () => {
  const app = new Hono().get('/', metrics(protectFetch({ name: 'llm' })))
  const text = await (await app.request('/')).text()
  for (const gate of ['llm', 'llm-circuit', 'llm-calls']) expect(text).toContain(`gate="${gate}"`)
})

test.each([
  [{ retries: 2 }, /protectFetch: there is no option "retries"/],
  [{ timeoutMs: 0 }, /protectFetch: timeoutMs is 0/],
  [{ maxInFlight: 0 }, /protectFetch: maxInFlight is 0/],
  [{ idempotencyKey: 'key' }, /idempotencyKey is "key"/],
])('%o throws', (options, message) => expect(() => protectFetch(options)).toThrow(message))
