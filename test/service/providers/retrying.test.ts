// `retry` obeys what providers say, and keeps an idempotency key across tries.

import { fetchWith, retry } from 'hono-spillway'
import { describe, expect, test } from 'vitest'
import { CHAT, failure, post, setUp } from './support.js'

const retrying =
  (options) =>
  ({ fetch, clock }) =>
    fetchWith({ fetch }, retry({ clock, random: () => 1, ...options }))

test.each([
  [503, { 'x-should-retry': 'false' }, [0]],
  [503, { 'idempotent-replayed': 'true' }, [0]],
  [429, { 'retry-after-ms': '5000' }, [0, 5000, 10_000]],
  [429, { 'retry-after': '1', 'retry-after-ms': '0' }, [0, 1000, 2000]],
  [409, { 'x-should-retry': 'true' }, [0, 100, 300]],
  [409, {}, [0]],
])('a %i with %o is sent at %j', async (status, headers, times) => {
  const { sent, call, advance } = setUp(retrying(), () => failure(status, 'No', null, headers))
  const seen = await call()
  await advance(11_000, 100)
  expect([sent.map(({ at }) => at), seen.output.status]).toEqual([times, status])
})

describe('idempotencyKey', () => {
  const keyed = retrying({ idempotencyKey: true })
  const keysOf = (sent) => sent.map(({ headers }) => headers.get('idempotency-key'))

  test.each(['POST', 'PATCH'])('each %s has a key of its own, and keeps it and its body', async (method) => {
    const { sent, call, advance } = setUp(keyed, () => {
      if (sent.length % 2) throw new TypeError('fetch failed')
      return new Response(null)
    })
    for (const body of ['order', 'order', undefined]) {
      await call(CHAT, { method, body })
      await advance(100)
    }
    const keys = keysOf(sent)
    expect(keys).toEqual([...new Set(keys)].flatMap((key) => [key, key]))
    expect(sent.map(({ body }) => body).join()).toBe('order,order,order,order,,')
    expect(keys[0]).toMatch(/^[\da-f-]{36}$/)
  })

  test("a GET gets none, and the caller's own is kept", async () => {
    const { sent, call } = setUp(keyed, () => new Response(null))
    await call()
    await call(CHAT, post('order', { 'idempotency-key': 'mine' }))
    expect(keysOf(sent)).toEqual([null, 'mine'])
  })

  test('a stream gets a key, and is sent once', async () => {
    const { sent, call, advance } = setUp(keyed, () => failure(503, 'No'))
    await call(CHAT, { ...post(new Response('order').body), duplex: 'half' })
    await advance(1000, 100)
    expect(sent.map(({ body, headers }) => [body, headers.has('idempotency-key')])).toEqual([['order', true]])
  })

  const ours = () =>
    Response.json({ code: 'idempotency_in_progress' }, { status: 409, headers: { 'retry-after': '1' } })
  const stripes = () => failure(409, 'Another request is using this key.', 'idempotency_key_in_use')

  test.each([ours, stripes])('a first try that runs for 20 s is waited out %#', async (running) => {
    const { sent, call, advance } = setUp(keyed, (_request, at) => {
      if (sent.length === 1) return failure(503, 'Deadline')
      return at < 20_000 ? running() : new Response('paid', { headers: { 'idempotent-replayed': 'true' } })
    })
    const seen = await call(CHAT, post('order'))
    await advance(31_000, 100)
    expect([await seen.output.text(), new Set(keysOf(sent)).size]).toEqual(['paid', 1])
  })

  test('after a minute the caller gets the 409, unread', async () => {
    const { clock, sent, call, advance } = setUp(keyed, ours)
    const seen = await call(CHAT, post('order'))
    await advance(60_000, 500)
    expect([(await seen.output.json()).code, clock.timers]).toEqual(['idempotency_in_progress', 0])
    expect(sent.at(-1).at).toBeGreaterThan(45_000)
  })
})

describe('calls from the ai SDK', () => {
  const prompt = post('prompt', { 'user-agent': 'ai-sdk/openai/3' })

  test('the same prompt 25 s after a failure goes out, even with one attempt', async () => {
    const answer = (_request, at) => (at === 0 ? failure(500, 'No') : new Response(null))
    const { api, advance } = setUp(retrying({ attempts: 1 }), answer)
    await api(CHAT, prompt)
    await advance(25_000)
    expect((await api(CHAT, prompt)).status).toBe(200)
  })

  test('leave other calls to the origin the usual budget', async () => {
    const { api, sent, advance } = setUp(retrying(), () => new Response(null, { status: 503 }))
    await api(CHAT, prompt)
    for (let i = 0; i < 200; i++) void api(CHAT)
    await advance(1000, 100)
    expect(sent.length).toBe(1 + 200 + 140)
  })
})
