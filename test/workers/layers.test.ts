import { describe, expect, test } from 'vitest'
import { eventually, fixture, start } from './support.js'

const script = await fixture('layers-worker')
const from = (address, more) => ({ headers: { 'cf-connecting-ip': address, ...more } })

test('every layer is built at module scope and works, with no Node compatibility', async () => {
  const worker = await start(script, { bindings: { SPILLWAY_STACKED_LIMIT: '2' } })
  const statuses = async (path, calls, init) => {
    const seen = []
    while (seen.length < calls) seen.push(await worker.status(path, init))
    return seen
  }

  expect(await statuses('/stacked', 3)).toEqual([200, 200, 429])
  expect(await statuses('/session', 2, { headers: { cookie: 'sid=a' } })).toEqual([200, 429])
  const redirect = await worker.request('/redirect', { redirect: 'manual' })
  expect([redirect.status, redirect.headers.get('ratelimit')]).toEqual([302, expect.stringContaining('r=0')])
  expect(await (await worker.request('/middleware')).text()).toBe('done')

  const held = await worker.hold('/protected')
  expect([await worker.status('/protected'), await worker.status('/ready')]).toEqual([503, 200])
  expect([await held.finish(), await worker.status('/protected')]).toEqual([200, 200])
  expect(await (await worker.request('/metrics')).text()).toMatch(/gate="monthly".* 2\n/)
  expect(worker.output).toEqual([])
})

test.each([
  ['own', 'all', 10],
  ['fetched', 'all', 10],
  ['empty', '', 0],
])('a stream is billed if it had a chunk, even one that came with its end: %s', async (name, text, used) => {
  const worker = await start(script)
  expect(await (await worker.request(`/billed/${name}`)).text()).toBe(text)
  await eventually(() => worker.json('/billed')).toMatchObject({ used, reserved: 0 })
})

test('the outbound layers call through fetch', async () => {
  const worker = await start(script, { outboundService: 'self' })
  expect(await (await worker.request('/outbound')).text()).toBe('done')
})

test('the caller is CF-Connecting-IP, and X-Forwarded-For counts only behind a declared proxy', async () => {
  const worker = await start(script)
  const forwarded = from('192.0.2.1', { 'x-forwarded-for': '198.51.100.7' })
  expect(await worker.json('/address', from('192.0.2.1'))).toBe('192.0.2.1')
  expect(await worker.status('/address', forwarded)).toBe(429)
  expect(await worker.json('/address', from('2001:db8:0:1::1'))).toBe('2001:db8::/56')
  expect(await worker.status('/address', from('2001:DB8:0:2::2'))).toBe(429)
  expect(await worker.json('/proxied', forwarded)).toBe('198.51.100.7')
})

test('a service-binding call with no address is a wiring error, never a shared budget', async () => {
  const worker = await start(script)
  expect(await worker.status('/bound')).toBe(500)
  await eventually(() => worker.output.join('')).toContain('has no address')
})

test.each([
  ['is in time after 50 seconds', 'read=1&seconds=50', 200],
  ['is late after 60', 'read=1&seconds=60', 503],
  ['earns no time unless it is read', 'seconds=31', 503],
])('an upload of 100 kB, which may take 25 seconds, %s', async (_, query, status) => {
  const worker = await start(script)
  expect(await worker.status(`/upload?${query}`, { method: 'POST', body: 'x'.repeat(100_000) })).toBe(status)
})

test('what was taken before a refusal is given back, even if its store takes longer than the answer', async () => {
  const worker = await start(script)
  expect(await worker.status('/undone')).toBe(503)
  await eventually(() => worker.json('/releases')).toEqual(['saved'])
})

test('a failed request with no cost is refunded once the store is back', async () => {
  const worker = await start(script)
  expect(await worker.status('/fails-with-the-store')).toBe(502)
  await eventually(() => worker.json('/used')).toBe(0)
})

test('a deadline answers and aborts the signal, and the slot is held until the handler ends', async () => {
  const worker = await start(script)
  expect(await worker.json('/signal')).toMatchObject({ status: 503, code: 'request_timeout' })
  await worker.json('/started/aborted')
  await worker.json('/finish/aborted')

  expect(await worker.json('/late?id=slow')).toMatchObject({ code: 'request_timeout' })
  expect(await worker.json('/admit/one')).toMatchObject({ code: 'server_busy' })
  await worker.json('/finish/slow')
  await eventually(() => worker.status('/admit/one')).toBe(200)
})

describe.each(['one', 'shared'])('until: body, on the slots "%s"', (gate) => {
  test('holds while the body streams, and releases at its end and after a HEAD', async () => {
    const worker = await start(script)
    const response = await worker.request(`/body/${gate}?id=a`, {
      headers: { 'accept-encoding': 'identity' },
    })
    expect(await worker.status(`/admit/${gate}`)).toBe(503)
    await worker.json('/finish/a')
    expect(await response.text()).toBe('first last')
    await eventually(() => worker.status(`/body/${gate}?id=b`, { method: 'HEAD' })).toBe(200)
    await eventually(() => worker.status(`/admit/${gate}`)).toBe(200)
  })
})
