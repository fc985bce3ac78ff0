// The real SDKs, at their default retries, against mock providers on loopback.

import { createOpenAI } from '@ai-sdk/openai'
import Anthropic from '@anthropic-ai/sdk'
import { Octokit } from '@octokit/core'
import { generateText } from 'ai'
import { Hono } from 'hono'
import { breaker, fetchWith, guard, protect, protectFetch, retry, retryBudget } from 'hono-spillway'
import OpenAI from 'openai'
import Stripe from 'stripe'
import { describe, expect, test } from 'vitest'
import { listen } from '../../support/serve.js'
import { failure, later, noCredit, tooLarge } from './support.js'

const messages = (content) => [{ role: 'user', content }]
const SDKS = {
  openai: (baseURL, fetch) => (prompt) =>
    new OpenAI({ baseURL, fetch, apiKey: 'test' }).chat.completions.create({
      model: 'm',
      messages: messages(prompt),
    }),
  anthropic: (baseURL, fetch) => (prompt) =>
    new Anthropic({ baseURL, fetch, apiKey: 'test' }).messages.create({
      model: 'm',
      max_tokens: 9,
      messages: messages(prompt),
    }),
  ai: (baseURL, fetch) => (prompt) =>
    generateText({ model: createOpenAI({ baseURL, fetch, apiKey: 'test' }).chat('m'), prompt }),
  octokit: (baseUrl, fetch) => (name) =>
    new Octokit({ baseUrl, auth: 'test', request: { fetch } }).request('GET /users/{name}', { name }),
}
const LLMS = ['openai', 'anthropic', 'ai']

const COMPLETION = {
  choices: [{ index: 0, message: { role: 'assistant', content: 'hi' }, finish_reason: 'stop' }],
  content: [{ type: 'text', text: 'hi' }],
}
const soon = (status) => failure(status, 'Try later', null, { 'retry-after-ms': '100' })

async function provider(answer) {
  const seen = []
  const { url, port } = await listen(new Hono().all('*', (c) => answer(seen.push(c.req.header()), c)))
  return { url, port, seen }
}

describe.each(LLMS)('%s', (sdk) => {
  test.each([429, 500])(
    "a %i is sent three times in all, and the caller reads the provider's error",
    async (status) => {
      const { url, seen } = await provider(() => soon(status))
      await expect(SDKS[sdk](url, protectFetch())('hello')).rejects.toThrow('Try later')
      expect(seen.length).toBe(3)
    },
  )

  test('a POST that gets one 500 is still saved by the SDK', async () => {
    const { url, seen } = await provider((count) => (count === 1 ? soon(500) : Response.json(COMPLETION)))
    await SDKS[sdk](url, protectFetch())('hello')
    expect(seen.length).toBe(2)
  })

  test.each([
    [tooLarge, 'Request too large'],
    [noCredit, 'exceeded your current quota'],
  ])('%o is sent once', async (answer, message) => {
    const { url, seen } = await provider(answer)
    await expect(SDKS[sdk](url, protectFetch())('hello')).rejects.toThrow(message)
    expect(seen.length).toBe(1)
  })

  test("the SDK's retries are paid from the budget", async () => {
    const { url, seen } = await provider(() => soon(500))
    const ask = SDKS[sdk](
      url,
      fetchWith(retry({ budget: retryBudget({ minPerSecond: 0, windowMs: 60_000 }) })),
    )
    await Promise.allSettled(Array.from({ length: 30 }, (_, i) => ask(`prompt ${i}`)))
    expect(seen.length).toBe(36)
  })

  test('the same prompt, asked again at once, is a new call', async () => {
    const { url } = await provider((count) => (count === 1 ? noCredit() : Response.json(COMPLETION)))
    const fetch = protectFetch()
    const model = createOpenAI({ baseURL: url, fetch, apiKey: 'test' }).chat('m')
    const ask =
      sdk === 'ai' ? (prompt) => generateText({ model, prompt, maxRetries: 0 }) : SDKS[sdk](url, fetch)
    await expect(ask('hello')).rejects.toThrow('quota')
    await expect(ask('hello')).resolves.toBeDefined()
  })
})

test('a dropped connection is tried three times in all, under one idempotency key', async () => {
  const keys = []
  function fetch(request) {
    keys.push(request.headers.get('idempotency-key'))
    throw new TypeError('fetch failed')
  }
  const ask = SDKS.openai('http://llm.test', protectFetch({ fetch, idempotencyKey: true }))
  await expect(ask('hello')).rejects.toThrow(OpenAI.APIConnectionError)
  expect(keys).toEqual(Array(3).fill(keys[0]))
})

test.each([
  ['under one idempotency key', undefined, 3],
  ['only if the budget can pay', retryBudget({ minPerSecond: 0 }), 1],
])("a try that the SDK's own timeout ends is repeated %s", async (_name, budget, tries) => {
  const keys = []
  function hang(request, { signal }) {
    keys.push(request.headers.get('idempotency-key'))
    return new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)))
  }
  const fetch = fetchWith({ fetch: hang }, retry({ idempotencyKey: true, budget }))
  const { completions } = new OpenAI({ baseURL: 'http://llm.test', fetch, apiKey: 'test', timeout: 500 }).chat
  await expect(completions.create({ model: 'm', messages: [] })).rejects.toThrow('timed out')
  expect(keys).toEqual(Array(tries).fill(keys[0]))
})

test("stripe's retries do not multiply ours", async () => {
  const { port, seen } = await provider(() => failure(503, 'Try later'))
  const httpClient = Stripe.createFetchHttpClient(protectFetch())
  const stripe = new Stripe('sk_test_1', { host: '127.0.0.1', port, protocol: 'http', httpClient })
  await expect(stripe.customers.create({ name: 'Ada' })).rejects.toThrow('Try later')
  expect(seen.length).toBe(3)
})

test.each(Object.keys(SDKS))('a refusal that %s has wrapped is our 503, with no onError', async (sdk) => {
  // A 403 that names a wait pauses calls, and no SDK retries it.
  const { url, seen } = await provider(() => later(403, 60))
  const ask = SDKS[sdk](url, protectFetch({ name: 'llm' }))
  await expect(ask('first')).rejects.toThrow()
  const app = new Hono().use(protect()).get('/', async (c) => c.json(await ask('second')))
  const response = await app.request('/')
  expect([response.status, (await response.json())['violated-policies'], seen.length]).toEqual([
    503,
    ['llm'],
    1,
  ])
})

test('so is one that `ai` meets on a retry of its own', async () => {
  const { url } = await provider(() => soon(500))
  const ask = SDKS.ai(url, fetchWith(guard(breaker({ name: 'llm', failures: 1 }))))
  const app = new Hono().use(protect()).get('/', async (c) => c.json(await ask('hello')))
  expect((await (await app.request('/')).json()).code).toBe('circuit_open')
})

test("Octokit meets GitHub's secondary limit once", async () => {
  const { url, seen } = await provider(() =>
    Response.json({ message: 'You have exceeded a secondary rate limit.' }, { status: 403 }),
  )
  const ask = SDKS.octokit(url, protectFetch())
  await expect(ask('ada')).rejects.toThrow('secondary rate limit')
  await expect(ask('bob')).rejects.toThrow('rate_limited')
  expect(seen.length).toBe(1)
})
