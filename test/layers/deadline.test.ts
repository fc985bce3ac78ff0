import { once } from 'node:events'
import { connect } from 'node:net'
import { Hono } from 'hono'
import { setCookie } from 'hono/cookie'
import { cors } from 'hono/cors'
import { admit, deadline, protect, requestSignal, slots } from 'hono-spillway'
import { manualClock } from 'hono-spillway/testing'
import { expect, onTestFinished, test, vi } from 'vitest'
import { deferred } from '../support/deferred.js'
import { listen } from '../support/serve.js'

const sleep = (clock, ms) => new Promise((resolve) => clock.after(ms, resolve))

test.each([
  [100, 1000, 200],
  [1000, 100, 503],
  [100, Infinity, 200],
  [Infinity, 100, 503],
])(
  "protect's %d ms gives way to a route's %d ms: 300 ms of work gets %i",
  async (deadlineMs, own, status) => {
    const clock = manualClock()
    const app = new Hono()
      .use(protect({ deadlineMs, clock }))
      .get('/', deadline(own, { clock }), (c) => sleep(clock, 300).then(() => c.text('ok')))
    const answer = app.request('/')
    await clock.advance(300)
    expect((await answer).status).toBe(status)
    await clock.advance(100)
    expect(clock.timers).toBe(0)
  },
)

test('it answers, aborts the signal and counts the handler as overdue until it ends', async () => {
  const [clock, held, signal] = [manualClock(), deferred(), deferred()]
  const layer = deadline(100, { clock })
  const answer = new Hono()
    .get('/', layer, (c) => {
      signal.resolve(requestSignal(c))
      c.header('content-length', '99999')
      return held.promise
    })
    .request('/')
  await clock.advance(99)
  expect((await signal.promise).aborted).toBe(false)
  await clock.advance(1)
  expect((await signal.promise).reason.name).toBe('TimeoutError')
  expect((await answer).headers.has('content-length')).toBe(false)
  expect(await (await answer).json()).toMatchObject({ status: 503, code: 'request_timeout' })
  expect(layer.gates[0].stats()).toMatchObject({ overdue: 1, timeouts: 1, refused: { request_timeout: 1 } })
  held.resolve(new Response('late'))
  await clock.advance(0)
  expect(layer.gates[0].stats().overdue).toBe(0)
})

const late = {
  'sets a cookie': (c) => {
    setCookie(c, 'sid', 'late')
    return c.text('late')
  },
  'replaces the response': (c) => {
    c.res = new Response('late')
  },
  'throws an Error': () => Promise.reject(new Error('late')),
  'throws a string': () => Promise.reject('late'),
}

test.each(
  Object.keys(late).flatMap((what) => [
    [what, 'on the abort'],
    [what, 'later'],
  ]),
)('a handler that %s %s leaves the 503 untouched', async (what, when) => {
  const reported = vi.spyOn(console, 'error').mockImplementation(() => {})
  onTestFinished(() => reported.mockRestore())
  const clock = manualClock()
  const app = new Hono()
    .use(async (c, next) => {
      await next()
      c.header('x-before', '1')
      await sleep(clock, 100)
      c.header('x-after', '1')
    })
    .use(cors(), deadline(100, { clock }))
    .get('/', async (c) => {
      await (when === 'later' ? sleep(clock, 150) : once(requestSignal(c), 'abort'))
      return late[what](c)
    })
  const answer = app.request('/')
  await clock.advance(200)
  const response = await answer
  expect(await response.json()).toMatchObject({ code: 'request_timeout' })
  expect([response.status, response.headers.get('set-cookie')]).toEqual([503, null])
  expect(Object.fromEntries(response.headers)).toMatchObject({
    'x-before': '1',
    'x-after': '1',
    'access-control-allow-origin': '*',
  })
  expect(reported).toHaveBeenCalledTimes(what.startsWith('throws') ? 1 : 0)
})

test('a response that has begun is not cut', async () => {
  const clock = manualClock()
  const { readable, writable } = new TextEncoderStream()
  const response = await new Hono()
    .get('/', deadline(100, { clock }), () => new Response(readable))
    .request('/')
  await clock.advance(500)
  const writer = writable.getWriter()
  writer.write('whole').then(() => writer.close())
  expect(await response.text()).toBe('whole')
})

test('a request still waiting for a slot leaves the queue', async () => {
  const clock = manualClock()
  const gate = slots({ max: 1, maxWaitMs: 1000, clock })
  gate.enter()
  const answer = new Hono().get('/', deadline(100, { clock }), admit(gate), (c) => c.text('ok')).request('/')
  await clock.advance(100)
  expect([(await (await answer).json()).code, gate.stats().waiting, clock.timers]).toEqual([
    'request_timeout',
    0,
    0,
  ])
})

test('onRefusal may answer in its place', async () => {
  const clock = manualClock()
  const layer = deadline(100, { clock, onRefusal: async (c) => c.text('too slow', 504) })
  const answer = new Hono().get('/', layer, () => deferred().promise).request('/')
  await clock.advance(100)
  expect([(await answer).status, await (await answer).text()]).toEqual([504, 'too slow'])
})

test('a slow onRefusal delays neither the abort nor the seal', async () => {
  const [clock, hook, aborted] = [manualClock(), deferred(), vi.fn()]
  const answer = new Hono()
    .get('/', deadline(100, { clock, onRefusal: () => hook.promise }), async (c) => {
      await once(requestSignal(c), 'abort').then(aborted)
      return late['sets a cookie'](c)
    })
    .request('/')
  await clock.advance(150)
  expect(aborted).toHaveBeenCalled()
  hook.resolve()
  expect([(await answer).status, (await answer).headers.get('set-cookie')]).toEqual([503, null])
})

test('no gate admits a request that the deadline has answered', async () => {
  const [clock, gate, handler] = [manualClock(), slots({ max: 1 }), vi.fn()]
  new Hono()
    .get('/', deadline(100, { clock }), (_, next) => sleep(clock, 200).then(next), admit(gate), handler)
    .request('/')
  await clock.advance(300)
  expect([gate.stats().admitted, handler.mock.calls.length]).toEqual([0, 0])
})

test('an unfinished upload is ended, so its handler lets go of the slot', async () => {
  const [clock, gate] = [manualClock(), slots({ max: 1 })]
  const app = new Hono()
    .onError((_, c) => c.text('failed', 500))
    .post('/', deadline(100, { clock }), admit(gate), async (c) => c.text(await c.req.text()))
  const client = connect((await listen(app)).port, '127.0.0.1')
  client.write('POST / HTTP/1.1\r\nhost: a\r\ncontent-length: 100\r\n\r\nonly the start')
  await vi.waitFor(() => expect(gate.stats().active).toBe(1), 5000)
  await clock.advance(100)
  expect((await client.toArray()).join('')).toMatch(/^HTTP\/1.1 503.*request_timeout/s)
  await vi.waitFor(() => expect(gate.stats().active).toBe(0), 5000)
})
