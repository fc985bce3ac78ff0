import { expect, test, vi } from 'vitest'
import { offerLoad, saturate } from '../../src/ladder/generator.js'
import { Outcomes } from '../../src/ladder/load/outcomes.js'
import { poissonGapMs, seededRandom } from '../../src/ladder/load/random.js'
import { recorder } from '../../src/ladder/load/recorder.js'
import { deferred } from '../support/deferred.js'
import { freePort } from '../support/serve.js'
import { rawServer, serving } from './servers.js'

/** A timeout that a busy machine cannot reach. */
const small = { ratePerSecond: 500, durationMs: 150, connections: 4, skipShare: 0, timeoutMs: 20_000 }
const hello = (c) => c.text('hello')
const never = () => deferred().promise
const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms)

function arrivals(durationMs, seed = 1) {
  const random = seededRandom(seed)
  const times = []
  for (let at = poissonGapMs(random, 500); at < durationMs; at += poissonGapMs(random, 500)) times.push(at)
  return times
}
const OFFERED = arrivals(small.durationMs).length

test('arrivals are Poisson: the count in a window has a variance equal to its mean', () => {
  const counts = Array(5000).fill(0)
  for (const at of arrivals(100_000)) counts[Math.floor(at / 20)]++
  const mean = counts.reduce((sum, count) => sum + count) / counts.length
  const variance = counts.reduce((sum, count) => sum + (count - mean) ** 2, 0) / counts.length
  expect(mean / 10).toBeCloseTo(1, 1)
  expect(variance / mean).toBeCloseTo(1, 1)
  expect(arrivals(100, 2)).not.toEqual(arrivals(100, 1))
})

test('percentiles are of the successes alone', () => {
  const outcomes = new Outcomes()
  for (let ms = 200; ms > 0; ms--) outcomes.add(200, ms)
  for (let count = 0; count < 200; count++) outcomes.add(503, 0.1)
  expect(outcomes.summary(2000)).toMatchObject({ p50Ms: 100, p99Ms: 198, goodputPerSecond: 100 })
})

test('no request waits for an answer: the pool grows instead', async () => {
  const all = deferred()
  let arrived = 0
  const { url, sockets } = await serving(async (c) => {
    if (++arrived === OFFERED) all.resolve()
    await all.promise
    return hello(c)
  })
  expect(await offerLoad({ ...small, url })).toMatchObject({ offered: OFFERED, ok: OFFERED })
  expect(sockets).toHaveLength(OFFERED)
})

test('a stall in the generator shows in the latency, and is owned up to', async () => {
  const { url } = await serving(hello)
  const result = await offerLoad({ ...small, url, onStart: () => setImmediate(block, 400) })
  expect(result).toMatchObject({ ok: OFFERED, generator: { behind: true } })
  expect(result.p50Ms).toBeGreaterThan(400 - small.durationMs)
})

test.each([
  [1, true],
  [300, false],
])('with a lag of %i ms at the first timeout, serverFailedFirst is %s', (lagMs, serverFailedFirst) => {
  const record = recorder(['a'], 1000, 0)
  for (const lag of [lagMs, 400]) {
    record.sent(0, lag)
    record.ended('a', 0, 'timedOut', 500)
  }
  expect(record.result(1000).generator).toMatchObject({ behind: true, serverFailedFirst })
})

test('requests beyond the pool are unsent, not blamed on the server', async () => {
  const { url, sockets } = await serving(never)
  const result = await offerLoad({ ...small, url, maxConnections: 4, timeoutMs: 1000 })
  expect(result).toMatchObject({ timedOut: 4, unsent: OFFERED - 4, generator: { behind: true } })
  expect(sockets).toHaveLength(4)
})

test('a client closes its socket at the timeout, while the run goes on', async () => {
  const left = new AbortController()
  const { url } = await serving((c) => {
    c.env.incoming.socket.once('close', () => left.abort())
    return never()
  })
  const result = await offerLoad({ ...small, url, durationMs: 20_000, timeoutMs: 100, signal: left.signal })
  expect(result).toMatchObject({ aborted: true, ok: 0, p99Ms: undefined })
  expect(result.timedOut).toBeGreaterThan(0)
})

test('each class of the mix is sent as described and counted apart', async () => {
  const posts = []
  const { url } = await serving(async (c) => {
    if (c.req.method === 'POST') posts.push(`${c.req.header('tenant')} ${await c.req.text()}`)
    return c.text('body', Number(c.req.path.slice(1)))
  })
  const requests = [
    {
      name: 'post',
      weight: 6,
      method: 'POST',
      path: '/201',
      body: 'é',
      headers: (n) => ({ tenant: `t${n % 2}` }),
    },
    { name: 'head', method: 'HEAD', path: '/200' },
    { name: 'refused', path: '/429' },
    { name: 'refused', path: '/503' },
    { path: '/500' },
  ]
  const { classes, ...total } = await offerLoad({ ...small, url, requests })
  expect(new Set(posts)).toEqual(new Set(['t0 é', 't1 é']))
  expect(classes.post.ok).toBe(posts.length)
  expect(classes.post.ok / OFFERED).toBeGreaterThan(0.45)
  expect(Object.keys(total.statuses)).toEqual(['200', '201', '429', '500', '503'])
  expect(total).toMatchObject({
    ok: classes.post.offered + classes.head.offered,
    refused: classes.refused.offered,
    other: classes['GET /500'].offered,
    offered: OFFERED,
  })
})

test('the first third is left out of the result, but not out of the series', async () => {
  const { url } = await serving(hello)
  const { offered, series } = await offerLoad({ ...small, url, skipShare: undefined, bucketMs: 50 })
  const due = (from, to) => arrivals(150).filter((at) => at >= from && at < to).length
  expect(offered).toBe(due(50, 150))
  expect(series.map((bucket) => [bucket.startMs, bucket.ok])).toEqual(
    [0, 50, 100].map((ms) => [ms, due(ms, ms + 50)]),
  )
})

test('the rate can change during a run', async () => {
  const { url } = await serving(hello)
  const ratePerSecond = (ms) => (ms < 75 ? 100 : 2000)
  const { series } = await offerLoad({ ...small, url, ratePerSecond, bucketMs: 75 })
  expect(series[1].offered).toBeGreaterThan(5 * series[0].offered)
})

test('fresh load and health probes take a connection each', async () => {
  const { url, sockets } = await serving((c) => c.text('', c.req.path === '/health' ? 503 : 200))
  const { ok, health } = await offerLoad({ ...small, url, connections: 'fresh', health: { everyMs: 20 } })
  expect(ok).toBe(OFFERED)
  expect(health.refused).toBeGreaterThan(0)
  expect(sockets).toHaveLength(OFFERED + health.refused)
})

test('saturation keeps to its warm connections, and closes them at the end', async () => {
  const { url, sockets } = await serving(hello)
  const result = await saturate({ url, concurrency: 3, durationMs: 500, skipShare: 0 })
  expect(result.ok).toBeGreaterThan(3)
  expect(sockets).toHaveLength(3)
  await vi.waitFor(() => expect(sockets.every((socket) => socket.destroyed)).toBe(true), 10_000)
})

test.each([
  ['ended by closing is a success', 'HTTP/1.1 200 OK\r\n\r\nhello', { ok: OFFERED }],
  [
    'cut short is an error',
    'HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhello',
    { errorCodes: { CLOSED_EARLY: OFFERED } },
  ],
  ['in another protocol is an error', 'hello\r\n', { errors: OFFERED, errorCodes: { NOT_HTTP: OFFERED } }],
])('an answer %s', async (_, answer, expected) => {
  const url = await rawServer((socket) => socket.end(answer))
  expect(await offerLoad({ ...small, url })).toMatchObject(expected)
})

test('a request that meets the closing of a long-idle connection goes again on a new one', async () => {
  let requests = 0
  const url = await rawServer((socket) =>
    requests++ ? socket.end('HTTP/1.1 200 OK\r\n\r\n') : socket.destroy(),
  )
  const result = await offerLoad({ ...small, url, connections: 1, onStart: () => block(1000) })
  expect([result.ok, requests]).toEqual([OFFERED, OFFERED + 1])
})

test('a pool that cannot be opened rejects', async () => {
  const url = `http://127.0.0.1:${await freePort()}`
  await expect(offerLoad({ ...small, url })).rejects.toMatchObject({ code: 'ECONNREFUSED' })
})

test.each([
  [{ ratePerSecond: 0 }, 'ratePerSecond is 0'],
  [{ skipShare: 1 }, 'skipShare is 1'],
  [{ rate: 5 }, 'no option "rate"'],
  [{ requests: [{ path: '/a b' }] }, 'percent-encoded'],
  [{ requests: [{ headers: { a: 'b\r\nc: d' } }] }, 'Invalid character'],
])('%j is refused before anything connects', async (options, message) => {
  const { url, sockets } = await serving(hello)
  await expect(offerLoad({ ...small, url, ...options })).rejects.toThrow(message)
  expect(sockets).toEqual([])
})
