import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'
import { Hono } from 'hono'
import { Miniflare } from 'miniflare'
import { expect, onTestFinished, test } from 'vitest'
import { deferred } from '../support/deferred.js'
import { listen } from '../support/serve.js'

test('the outbound layers are built at module scope and work in workerd', async () => {
  const lengths = []
  const arrivals = []
  const keys = []
  const origin = await listen(
    new Hono()
      .put('/flaky', async (c) =>
        c.text(await c.req.text(), lengths.push(c.req.header('content-length')) % 2 ? 503 : 200),
      )
      .post('/limited', async (c) =>
        c.text(await c.req.text(), arrivals.push(Date.now()) > 1 ? 200 : 429, { 'retry-after-ms': '300' }),
      )
      .post('/busy', async (c) =>
        c.text(await c.req.text(), keys.push(c.req.header('idempotency-key')) > 1 ? 200 : 429),
      )
      .get('/spent', (c) => c.text('spent', 429, { 'retry-after': '60' }))
      .get('/hang', () => deferred().promise)
      .get('/endless', (c) =>
        c.body(new ReadableStream({ start: (body) => body.enqueue(new Uint8Array(1)) })),
      ),
  )
  const entry = fileURLToPath(new URL('./worker.ts', import.meta.url))
  const { outputFiles } = await build({ entryPoints: [entry], bundle: true, format: 'esm', write: false })
  const worker = new Miniflare({
    cf: false,
    modules: true,
    script: outputFiles[0].text,
    compatibilityDate: '2026-04-01',
    bindings: { ORIGIN: origin.url },
  })
  onTestFinished(() => worker.dispose())
  const run = async (name) => (await worker.dispatchFetch(`http://localhost/${name}`)).text()

  expect([await run('replay'), lengths]).toEqual(['order', ['5', '5']])
  expect([await run('stream'), lengths.length]).toEqual(['status 503', 3])
  expect(await run('timeout')).toBe('TimeoutError')
  expect(await run('abort')).toBe('AbortError')
  expect(await run('stall')).toMatch(/sent nothing for 100 ms: open$/)
  expect([await run('protect'), keys]).toEqual(['order', [expect.any(String), keys[0]]])
  expect([await run('remade'), await run('remade')]).toEqual(['spent', 'RefusedError'])
  await run('follow')
  expect(await Promise.all([run('follow'), run('follow'), run('follow')])).toEqual(Array(3).fill('order'))
  expect(arrivals[1] - arrivals[0]).toBeGreaterThan(290)
})
