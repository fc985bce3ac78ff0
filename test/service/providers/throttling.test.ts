// Which 429s slow other calls down, and for how long.

import { fetchWith, followLimits, lookUp, memoryStore, protectFetch } from 'hono-spillway'
import { expect, test, vi } from 'vitest'
import {
  anthropicTooLarge,
  CHAT,
  failure,
  later,
  noCredit,
  openaiBudget,
  post,
  START_MS,
  setUp,
  tooLarge,
} from './support.js'

const following = ({ fetch, clock }) => fetchWith({ fetch }, followLimits({ clock }))
const ok = (headers) => new Response(null, { headers })

test.each([
  ["OpenAI's oversize prompt", tooLarge, 1],
  ["Anthropic's oversize prompt", anthropicTooLarge, 1],
  [
    'a prompt too large for what is left',
    () => failure(429, '', null, { ...openaiBudget(15_000), 'retry-after': '9' }),
    3,
  ],
  ['a 429 that says nothing', () => new Response(null, { status: 429 }), 3],
])('%s, once in 50 calls, touches no other call', async (_name, reject, tries) => {
  const { sent, call, advance } = setUp(protectFetch, ({ body }) => (body === 'bad' ? reject() : ok()))
  const atOnce = []
  for (let i = 1; i <= 450; i++) {
    atOnce.push((await call(CHAT, post('small'))).output?.status)
    if (i % 50 === 2) await call(CHAT, post('bad'))
    await advance(200)
  }
  await advance(20_000, 1000)
  expect(atOnce).toEqual(Array(450).fill(200))
  expect(sent.filter(({ body }) => body === 'bad').length).toBe(9 * tries)
})

test('429s that say nothing are believed once they come in a row', async () => {
  const { sent, call } = setUp(following, () => new Response(null, { status: sent.length > 200 ? 429 : 200 }))
  for (let i = 0; i < 210; i++) await call()
  expect(sent.length).toBe(205)
})

test("out of credit, every caller reads the provider's error, and the first call after paying succeeds", async () => {
  let isPaid = false
  const { sent, call } = setUp(protectFetch, () => (isPaid ? ok() : noCredit()))
  for (let i = 0; i < 40; i++) {
    expect((await (await call()).output.json()).error.code).toBe('insufficient_quota')
  }
  isPaid = true
  expect([(await call()).output.status, sent.length]).toEqual([200, 41])
})

test('a 429 whose body never ends still reaches its caller', async () => {
  const { call, advance } = setUp(following, () => new Response(new ReadableStream(), { status: 429 }))
  const seen = await call()
  await advance(500)
  expect(seen.output.status).toBe(429)
})

test('a 429 with a reset 40 s away, and nothing on what remains, pauses for 40 s', async () => {
  const { call } = setUp(following, () => failure(429, '', null, { 'x-ratelimit-reset': '40' }))
  await call()
  expect((await call()).error.refusal.retryAfterMs).toBe(40_000)
})

test.each([403, 429])("GitHub's secondary limit as a %i lets one call out in a minute", async (status) => {
  const headers = { 'x-ratelimit-limit': '5000', 'x-ratelimit-remaining': '4000', 'x-ratelimit-reset': '900' }
  const { sent, call, advance } = setUp(protectFetch, (_request, at) =>
    at < 60_000 ? failure(status, 'You have exceeded a secondary rate limit.', null, headers) : ok(),
  )
  for (let second = 0; second < 60; second++) {
    await call(`https://github.test/${['repos', 'users', 'orgs'][second % 3]}/${second}`)
    await advance(1000, 500)
  }
  expect(sent.filter(({ at }) => at < 60_000).length).toBe(1)
  expect((await call('https://github.test/user')).output.status).toBe(200)
})

test('any other 403 holds nobody back', async () => {
  const { sent, call } = setUp(following, () => failure(403, 'Resource not accessible'))
  await call()
  await call()
  expect(sent.length).toBe(2)
})

test.each([800, -800, 5000].flatMap((ahead) => [0, 300, 950].map((phase) => [ahead, phase])))(
  'with our clock %i ms ahead, at %i ms into a second, the call that waited for the reset is served',
  async (aheadMs, phaseMs) => {
    const resetMs = START_MS - Math.ceil(aheadMs / 1000) * 1000 + 6000
    const { sent, call, advance } = setUp(following, (_request, at) => {
      const theirs = START_MS + at - aheadMs
      const headers = {
        date: new Date(theirs).toUTCString(),
        'x-ratelimit-remaining': '0',
        'x-ratelimit-reset': `${resetMs / 1000}`,
      }
      return new Response(null, { status: sent.length > 1 && theirs < resetMs ? 403 : 200, headers })
    })
    await advance(phaseMs)
    await call()
    const waited = await call()
    await advance(7000, 100)
    expect(waited.output.status).toBe(200)
  },
)

test('a full table says how long to wait', async () => {
  vi.spyOn(console, 'warn').mockImplementationOnce(() => {})
  const { call } = setUp(
    ({ fetch, clock }) => fetchWith({ fetch }, followLimits({ store: memoryStore({ clock, maxKeys: 1 }) })),
    () => ok(),
  )
  await call('https://one.test/')
  const { refusal } = (await call('https://two.test/')).error
  expect([refusal.cause, refusal.retryAfterMs > 0]).toEqual(['max_keys', true])
})

test('a pause that release 0.2 stored holds for every route', async () => {
  const none = { requests: 0, cost: 0 }
  const value = {
    startedAt: START_MS,
    updatedAt: START_MS,
    ...{ sent: none, givenBack: none, inTransit: none, newestHeard: 0 },
    pausedUntil: START_MS + 60_000,
    limits: [],
  }
  const { call } = setUp(({ fetch, clock }) => {
    const store = memoryStore({ clock })
    store.update({ name: 'llm', kind: 'provider-v1', key: 'https://llm.test' }, () => ({ result: 0, value }))
    return fetchWith({ fetch }, followLimits({ name: 'llm', store }))
  }, later)
  expect((await call()).error.refusal.retryAfterMs).toBe(60_000)
})

test("lookUp shows a key's wait, and counts no call", async () => {
  const { api, sent, call } = setUp(
    (parts) => protectFetch({ ...parts, name: 'llm', key: 'ada' }),
    () => ok({ 'x-ratelimit-remaining': `${2 - sent.length}`, 'x-ratelimit-reset': '40' }),
  )
  const standing = async () => (await lookUp([api], 'ada')).find(({ gate }) => gate === 'llm')
  await call()
  expect([await standing(), await standing()]).toEqual(Array(2).fill({ gate: 'llm', limited: false }))
  await call()
  expect(await standing()).toEqual({
    gate: 'llm',
    limited: true,
    retryAfterMs: 40_000,
    cause: 'provider_limit',
  })
})
