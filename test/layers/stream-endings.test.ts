// How a streamed answer ends its permits, whatever its source does and whatever becomes of it on the way out.

import { setTimeout as delay } from 'node:timers/promises'
import { Hono } from 'hono'
import { compress } from 'hono/compress'
import { streamSSE, streamText } from 'hono/streaming'
import { timeout } from 'hono/timeout'
import { admit, admitAll, breaker, deadline, permitOf, protect, quota, slots } from 'hono-spillway'
import { manualClock } from 'hono-spillway/testing'
import { describe, expect, test } from 'vitest'
import { appWith } from '../support/allowances.js'
import { deferred } from '../support/deferred.js'
import { eventually } from '../support/eventually.js'
import { listen } from '../support/serve.js'

/** A quota at 10 a request, and a slot. */
function metered() {
  const [bill, slot] = [quota({ limit: 100, period: 'day', clock: manualClock() }), slots({ max: 1 })]
  const layer = admitAll([{ gate: bill, key: () => 'ann', cost: 10 }, { gate: slot }])
  const books = async () => ({ ...(await bill.usage('ann')), active: slot.stats().active })
  const endsWith = (used) => eventually(books).toMatchObject({ used, reserved: 0, active: 0 })
  return { bill, layer, books, endsWith }
}

/** A body that takes a moment, and closes together with its last chunk. */
const slowBody = (...chunks) =>
  new ReadableStream({
    async start(controller) {
      await delay(10)
      for (const chunk of chunks) controller.enqueue(new TextEncoder().encode(chunk))
      controller.close()
    },
  })

const textUntil = (end) => (c) =>
  streamText(c, async (stream) => {
    await stream.write('first')
    await end
  })

const failing = (_, next) => next().then(() => Promise.reject(new Error('the audit log is down')))

describe.each([
  ['over a socket', async (app, init) => fetch((await listen(app)).url, init)],
  ['in process', (app, init) => app.request('/', init)],
])('%s, a stream', (_, call) => {
  test.each([
    ['of one chunk', ['all'], {}],
    ['that is empty by its length, as a proxied one may be', [], { headers: { 'content-length': '0' } }],
    ['that is empty because its status says it all', [], { status: 202 }],
  ])('%s is served', async (_, chunks, init) => {
    const { layer, endsWith } = metered()
    await (await call(appWith(layer, () => new Response(slowBody(...chunks), init)))).text()
    await endsWith(10)
  })

  test('that only looks broken opens no circuit', async () => {
    const [circuit, slot] = [breaker({ failures: 1 }), slots({ max: 1 })]
    const app = appWith([admit(slot), admit(circuit, { until: 'body' })], (c) =>
      streamSSE(c, (stream) => stream.writeSSE({ event: 'error', data: 'no such topic' })),
    )
    await (await call(app)).text()
    await eventually(() => slot.stats().active + circuit.stats().active).toBe(0)
    await delay(10)
    expect(circuit.stats().state).toBe('closed')
  })

  test('that is compressed on the way out holds its permits to its end', async () => {
    const [{ layer, books, endsWith }, end] = [metered(), deferred()]
    const compressible = (c, next) => next().then(() => c.header('transfer-encoding', undefined))
    const app = appWith([protect(), compress(), compressible, layer], textUntil(end.promise))
    const response = call(app, { headers: { 'accept-encoding': 'gzip' } })
    await eventually(books).toMatchObject({ reserved: 10 })
    await delay(20)
    expect(await books()).toMatchObject({ used: 0, active: 1 })
    end.resolve()
    expect((await response).headers.get('content-encoding')).toBe('gzip')
    await (await response).arrayBuffer()
    await endsWith(10)
  })

  test('that its client leaves before the first byte is free', async () => {
    const [{ layer, books, endsWith }, client] = [metered(), new AbortController()]
    const app = appWith(layer, (c) => streamSSE(c, () => deferred().promise))
    const answered = call(app, { signal: client.signal }).then((response) => response.text())
    await eventually(books).toMatchObject({ reserved: 10 })
    await delay(20)
    client.abort()
    answered.catch(() => {})
    await endsWith(0)
  })

  test('that an error replaces on the way out is free, and holds nothing', async () => {
    const { layer, endsWith } = metered()
    const app = appWith([protect(), failing, layer], textUntil(deferred().promise))
    expect((await call(app)).status).toBe(500)
    await endsWith(0)
  })

  test('that has ended when the deadline passes on the way out is free', async () => {
    const [{ layer, endsWith }, clock, read, slow] = [metered(), manualClock(), deferred(), deferred()]
    async function buffering(c, next) {
      await next()
      read.resolve(await c.res.text())
      await slow.promise
    }
    const response = call(appWith([deadline(100, { clock }), buffering, layer], textUntil()))
    await read.promise
    await clock.advance(100)
    expect((await response).status).toBe(503)
    slow.resolve()
    await endsWith(0)
  })
})

describe('an answer that never reaches its client', () => {
  async function spentBody() {
    const upstream = new Response(slowBody('all'))
    const { body } = upstream
    await upstream.text()
    return new Response(body)
  }
  const badHeader = () =>
    new Response(slowBody('all'), { headers: { 'content-disposition': 'filename=報告.pdf' } })

  test.each([
    ['has a body that was read', [], spentBody, 500],
    ['has a header that is not valid', [], badHeader, 500],
    ['is a text with one', [], () => new Response('all', { headers: { 'x-file': '報告.pdf' } }), 500],
    ['has one, under protect', [protect()], badHeader, 500],
    ["comes after Hono's timeout", [timeout(10)], (c) => delay(50).then(() => c.text('late')), 504],
  ])('is free and holds nothing, if it %s', async (_, before, handler, status) => {
    const [{ layer, endsWith }, inner] = [metered(), slots({ max: 1 })]
    const app = new Hono().use(...before, layer, admit(inner)).get('/', handler)
    app.onError((error, c) => error.getResponse?.() ?? c.text('error', 500))
    expect((await fetch((await listen(app)).url)).status).toBe(status)
    await endsWith(0)
    expect(inner.stats().active).toBe(0)
  })

  // Other runtimes send it as it is.
  test.runIf(!globalThis.Bun && !globalThis.Deno)(
    'is free, if Node refuses a control character in a header',
    async () => {
      const { layer, endsWith } = metered()
      const app = appWith(layer, (c) => c.text('all', 200, { 'x-file': 'a\vb.pdf' }))
      expect((await fetch((await listen(app)).url)).status).toBe(500)
      await endsWith(0)
    },
  )

  test.each([
    ['nothing', () => {}, 0],
    ['what the handler settled', (permit) => permit.settle(7), 7],
    ['what the handler spent', (permit) => permit.spend(3), 3],
    ['what the handler settles later', (permit) => setTimeout(() => permit.settle(17), 10), 17],
  ])('is billed %s, if middleware fails it with no deadline around', async (_, use, used) => {
    const { bill, layer, endsWith } = metered()
    const app = appWith([failing, layer], (c) => {
      use(permitOf(c, bill))
      return c.text('saved')
    })
    expect((await app.request('/')).status).toBe(500)
    await endsWith(used)
  })
})
