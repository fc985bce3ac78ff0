// One host's, account's or route's trouble stays its own.

import {
  balance,
  breaker,
  fetchWith,
  followLimits,
  guard,
  memoryStore,
  protectFetch,
  retry,
  sendTo,
  stack,
} from 'hono-spillway'
import { describe, expect, test, vi } from 'vitest'
import { eventually } from '../../support/eventually.js'
import { CHAT, later, noCredit, post, setUp, tooLarge } from './support.js'

const ok = () => new Response(null)
const following = ({ fetch, clock }) => fetchWith({ fetch }, followLimits({ clock }))

test.each([
  ['protectFetch', protectFetch],
  ['guard(breaker())', ({ fetch, clock }) => fetchWith({ fetch }, guard(breaker({ clock })))],
])('under %s a dead host blocks only itself', async (_name, build) => {
  const { call } = setUp(build, ({ url }) =>
    url.includes('dead') ? new Response(null, { status: 500 }) : ok(),
  )
  for (let i = 0; i < 10; i++) await call('https://dead.test/', post('x'))
  expect((await call('https://dead.test/other')).error.refusal.reason).toBe('circuit_open')
  expect((await call('https://alive.test/')).output.status).toBe(200)
})

test('guard(breaker(), { key }) keeps a circuit for each key', async () => {
  const send = guard(breaker({ failures: 1 }), { key: (tenant) => tenant })(async (tenant) => {
    if (tenant === 'bad') throw new Error('down')
    return tenant
  })
  await expect(send('bad')).rejects.toThrow('down')
  await expect(send('bad')).rejects.toThrow('circuit_open')
  expect(await send('good')).toBe('good')
})

describe('credentials', () => {
  test.each([
    ['authorization', (secret) => [CHAT, { headers: { authorization: `Bearer ${secret}` } }]],
    ['x-api-key', (secret) => [CHAT, { headers: { 'x-api-key': secret } }]],
    ['a cookie', (secret) => [CHAT, { headers: { cookie: `id=${secret}` } }]],
    ['the query', (secret) => [`${CHAT}?api_key=${secret}`]],
    [
      'a signature that changes',
      (secret) => [
        CHAT,
        { headers: { authorization: `AWS4 Credential=${secret}, Signature=${Math.random()}` } },
      ],
    ],
  ])('a spent token in %s blocks only itself, and is stored as a digest', async (_name, as) => {
    const updates = []
    const { sent, call } = setUp(
      ({ fetch, clock }) => {
        const store = memoryStore({ clock })
        updates.push(vi.spyOn(store, 'run').mock.calls)
        return fetchWith({ fetch }, followLimits({ store }))
      },
      () => (sent.length === 1 ? later(429, 300) : ok()),
    )
    await call(...as('spent-secret'))
    expect((await call(...as('spent-secret'))).error.refusal.retryAfterMs).toBe(300_000)
    expect((await call(...as('fresh-secret'))).output.status).toBe(200)
    expect(JSON.stringify(updates)).toMatch(/llm\.test/)
    expect(JSON.stringify(updates)).not.toMatch(/secret/)
  })

  const secrets = ['authorization', 'cookie', 'x-api-key', 'api-key', 'x-goog-api-key', 'x-acme-secret']
  const others = ['accept', 'idempotency-key']
  test.each([
    ['https://other.test', [...others, 'x-token'], '?q=a%20b'],
    ['https://llm.test/v2', [...secrets, ...others, 'x-token'], '?api_key=1&q=a%20b'],
  ])('sendTo %s passes on only %j', async (baseUrl, names, search) => {
    const layer = sendTo({ baseUrl, headers: { 'x-token': 'theirs' } })
    const { sent, call } = setUp(({ fetch }) => fetchWith({ fetch }, layer), ok)
    const headers = [...secrets, ...others].map((name) => [name, 'ours'])
    await call(`${CHAT}?api_key=1&q=a%20b`, { headers })
    expect([...sent[0].headers.keys()].toSorted()).toEqual(names.toSorted())
    expect(new URL(sent[0].url).search).toBe(search)
  })
})

describe('what callers share', () => {
  const as = (token) => ({ headers: { authorization: token } })

  test.each([
    ['host', 503, 'https://other.test/', 'ada'],
    ['credential', 429, CHAT, 'bob'],
  ])("a %s that spends its retries on %is leaves another's", async (_name, status, url, token) => {
    const { api, sent, call, advance } = setUp(
      ({ fetch, clock }) => fetchWith({ fetch }, retry({ clock })),
      () => new Response(null, { status }),
    )
    for (let i = 0; i < 200; i++) void api(CHAT, as('ada'))
    await advance(1000, 100)
    expect(sent.splice(0).length).toBe(200 + 140)
    await call(url, as(token))
    await advance(1000, 100)
    expect(sent.length).toBe(3)
  })

  test('many credentials earn no more retries at a host that is down', async () => {
    const { api, sent, advance } = setUp(
      ({ fetch, clock }) => fetchWith({ fetch }, retry({ clock })),
      () => new Response(null, { status: 503 }),
    )
    for (let i = 0; i < 1500; i++) void api(CHAT, as(`user ${i}`))
    await advance(1000, 100)
    expect(sent.length).toBe(1500 + 400)
  })

  test("one credential's full queue leaves room in another's", async () => {
    const { sent, call, advance } = setUp(
      ({ fetch, clock }) => fetchWith({ fetch }, followLimits({ clock, maxQueue: 1 })),
      () => (sent.length <= 2 ? later(429, 2) : ok()),
    )
    for (const token of ['ada', 'bob', 'ada']) await call(CHAT, as(token))
    const [adas, bobs] = [await call(CHAT, as('ada')), await call(CHAT, as('bob'))]
    await advance(3000, 1000)
    expect([adas.error.refusal.cause, bobs.output?.status]).toEqual(['queue_full', 200])
  })

  test("a key for each model divides a credential's limits, and joins nobody's", async () => {
    const { sent, call } = setUp(
      (parts) => protectFetch({ ...parts, key: (request) => new URL(request.url).search }),
      () => (sent.length === 1 ? later(429, 300) : ok()),
    )
    await call(`${CHAT}?large`, as('ada'))
    expect((await call(`${CHAT}?large`, as('ada'))).error.refusal.cause).toBe('provider_pause')
    expect((await call(`${CHAT}?small`, as('ada'))).output?.status).toBe(200)
    expect((await call(`${CHAT}?large`, as('bob'))).output?.status).toBe(200)
  })
})

describe('routes', () => {
  const spent = (more) => () =>
    new Response(null, { headers: { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': '300', ...more } })

  test.each([
    ['pause', () => later(429, 300)],
    ['spent limit', spent()],
  ])('a long %s on /v1/chat does not refuse /buy', async (_name, answer) => {
    const { call } = setUp(following, ({ url }) => (url === CHAT ? answer() : ok()))
    await call()
    for (const path of ['buy', 'buy', 'v1/buy']) {
      expect((await call(`https://llm.test/${path}`, post('x'))).output.status).toBe(200)
    }
    expect((await call()).error.refusal).toMatchObject({ reason: 'rate_limited', route: undefined })
  })

  test('a limit that many routes report holds for all', async () => {
    const { sent, call } = setUp(following, spent())
    for (let i = 0; i < 50; i++) await call(`https://llm.test/${i}`)
    expect(sent.length).toBe(5)
  })

  test("GitHub's spent limit on searches leaves its main one alone", async () => {
    const core = spent({ 'x-ratelimit-resource': 'core', 'x-ratelimit-remaining': '4000' })
    const search = spent({ 'x-ratelimit-resource': 'search' })
    const { sent, call } = setUp(following, ({ url }) => (url.includes('search') ? search() : core()))
    for (const path of ['repos', 'search', 'repos', 'search']) await call(`https://github.test/${path}/x`)
    expect(sent.map(({ url }) => url.split('/')[3])).toEqual(['repos', 'search', 'repos'])
  })
})

describe('balance', () => {
  const accounts = ({ fetch, clock }) => {
    const routes = ['first', 'second'].map((name) =>
      stack(sendTo({ baseUrl: `https://${name}.test` }), followLimits({ clock, maxWaitMs: 500 })),
    )
    const options = { clock, random: () => 0 }
    return fetchWith({ fetch }, retry({ clock }), (send) =>
      balance(
        routes.map((route) => route(send)),
        options,
      ),
    )
  }
  const firstAnswers = (answer) => setUp(accounts, ({ url }) => (url.includes('first') ? answer() : ok()))

  test.each([
    [429, 8],
    [429, 30],
    [503, 8],
    [503, 30],
  ])('after a %i with Retry-After: %i the other account answers at once', async (status, seconds) => {
    const { sent, call } = firstAnswers(() => later(status, seconds))
    expect([(await call()).output.status, sent.length]).toEqual([200, 2])
  })

  test.each([
    ['no credit', noCredit, 200],
    ['a 429', () => later(429, 30), 200],
    ['an oversize prompt', tooLarge, 429],
    ['a 503, which may have taken effect,', () => later(503, 8), 503],
  ])('a POST that meets %s ends with %#', async (_name, answer, status) => {
    const seen = await firstAnswers(answer).call(CHAT, post('x'))
    await eventually(() => seen.output?.status).toBe(status)
  })

  test('when every account says to wait, the caller gets the shortest wait', async () => {
    const { call } = setUp(accounts, ({ url }) => later(429, url.includes('first') ? 20 : 30))
    expect((await call()).output.headers.get('retry-after')).toBe('20')
  })
})
