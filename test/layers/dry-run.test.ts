import { once } from 'node:events'
import { upgradeWebSocket } from '@hono/node-server'
import {
  admit,
  admitAll,
  deadline,
  keep,
  limitMessages,
  permitOf,
  protect,
  quota,
  rate,
  rateLimit,
  requestSignal,
  slots,
  socketLimit,
} from 'hono-spillway'
import { manualClock } from 'hono-spillway/testing'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { WebSocket, WebSocketServer } from 'ws'
import { appWith, byStatus, HOUR, items, query, statuses } from '../support/allowances.js'
import { deferred } from '../support/deferred.js'
import { listen } from '../support/serve.js'

/** Options for a dry run whose hook keeps what it sees, and tries to answer. */
function watching() {
  const seen = []
  const onRefusal = (_target, { gate, reason, dryRun }) => {
    seen.push({ gate, reason, dryRun })
    return new Response('refused', { status: 418 })
  }
  return { seen, options: { dryRun: true, onRefusal } }
}

/** `count` refusals by the gate named `new` were counted apart and shown to the hook, and none was real. */
function expectWatched({ gates }, seen, reason, count) {
  expect(seen).toEqual(Array(count).fill({ gate: 'new', reason, dryRun: true }))
  expect(gates.find(({ name }) => name === 'new').stats().wouldRefuse).toEqual({ [reason]: count })
  for (const gate of gates) expect(gate.stats().refused).toEqual({})
}

const one = { name: 'new', limit: 1, windowMs: HOUR }
const daily = () => quota({ name: 'new', limit: 1, period: 'day', clock: manualClock() })

describe('limit 1 and three calls: all pass untouched, and two would have been refused', () => {
  test.each([
    ['admit', 'rate_limited', (options) => admit(rate(one), options)],
    ['admit, paced', 'rate_limited', (options) => admit(rate({ ...one, maxWaitMs: 1000 }), options)],
    ['admit, by plan', 'quota_exceeded', (options, gate = daily()) => admit(async () => gate, options)],
    [
      'admitAll',
      'quota_exceeded',
      (options) => admitAll([{ gate: rate({ limit: 2, windowMs: HOUR }) }, { gate: daily() }], options),
    ],
    ['rateLimit', 'rate_limited', (options) => rateLimit({ ...one, ...options })],
    ['rateLimit, by plan', 'rate_limited', (options) => rateLimit({ ...one, limit: () => 1, ...options })],
    ['protect', 'rate_limited', (options) => protect({ rateLimit: one, ...options })],
    ['the rateLimit of protect', 'rate_limited', (options) => protect({ rateLimit: { ...one, ...options } })],
  ])('%s', async (_name, reason, build) => {
    const { seen, options } = watching()
    const layer = build(options)
    const app = appWith(layer)
    for (let i = 0; i < 3; i++) {
      const response = await app.request('/')
      expect([response.status, response.headers.get('retry-after'), items(response)]).toEqual([200, null, []])
    }
    expectWatched(layer, seen, reason, 2)
  })
})

test.each([
  ['admit', (options) => admit(slots({ name: 'new', max: 1, maxWaitMs: HOUR }), options)],
  ['protect', (options) => protect({ name: 'new', maxInFlight: 1, ...options })],
])('a full cap in %s neither refuses nor queues', async (_name, build) => {
  const { seen, options } = watching()
  const [layer, allInside] = [build(options), deferred()]
  let inside = 0
  const app = appWith(layer, async (c) => {
    if (++inside === 3) allInside.resolve('ok')
    return c.text(await allInside.promise)
  })
  expect(await byStatus([1, 2, 3].map(() => app.request('/')))).toEqual({ 200: 3 })
  expectWatched(layer, seen, 'server_busy', 2)
  expect(layer.gates[0].stats().active).toBe(0)
})

test('a deadline neither answers nor aborts', async () => {
  const { seen, options } = watching()
  const [clock, work] = [manualClock(), deferred()]
  const layer = deadline(100, { name: 'new', clock, ...options })
  const app = appWith(layer, (c) => work.promise.then(() => c.json(requestSignal(c).aborted)))
  const response = app.request('/')
  await clock.advance(500)
  work.resolve()
  expect(await (await response).json()).toBe(false)
  expectWatched(layer, seen, 'request_timeout', 1)
})

describe('over WebSockets', () => {
  async function connector(layers, events) {
    const app = appWith(layers, upgradeWebSocket(events))
    const { port } = await listen(app, { websocket: { server: new WebSocketServer({ noServer: true }) } })
    return async () => {
      const socket = new WebSocket(`ws://127.0.0.1:${port}/`)
      onTestFinished(() => socket.terminate())
      await once(socket, 'open')
      return socket
    }
  }

  test('socketLimit opens every socket', async () => {
    const { seen, options } = watching()
    const layer = socketLimit(slots({ name: 'new', max: 1 }), options)
    const connect = await connector(layer, () => ({}))
    const sockets = [await connect(), await connect(), await connect()]
    expectWatched(layer, seen, 'server_busy', 2)
    for (const socket of sockets) socket.close()
    await expect.poll(() => layer.gates[0].stats().active, { timeout: 10_000 }).toBe(0)
  })

  test('limitMessages delivers every message', async () => {
    const { seen, options } = watching()
    const gate = rate(one)
    const onMessage = ({ data }, ws) => ws.send(data)
    const connect = await connector([], () => limitMessages(gate, { onMessage }, options))
    const socket = await connect()
    for (const text of ['a', 'b', 'c']) {
      socket.send(text)
      expect(String(await once(socket, 'message').then(([data]) => data))).toBe(text)
    }
    expectWatched({ gates: [gate] }, seen, 'rate_limited', 2)
  })
})

test('the limit in force still refuses beside one being watched, and only it is in the fields', async () => {
  const { seen, options } = watching()
  const app = appWith([
    rateLimit({ name: 'old', limit: 2, windowMs: HOUR }),
    rateLimit({ ...one, ...options }),
  ])
  expect(items(await app.request('/')).map(([name]) => name)).toEqual(['old'])
  expect(await statuses(app, 2)).toEqual([200, 429])
  expect(seen).toHaveLength(1)
})

test('a handler that keeps or settles its permit needs no second path', async () => {
  const [tokens, tables] = [daily(), slots({ max: 1 })]
  const app = appWith([admit(tokens, { dryRun: true }), admit(tables, { dryRun: true })], (c) => {
    permitOf(c, tokens).settle(1)
    keep(c, tables).release()
    return c.text('ok')
  })
  expect(await statuses(app, 3)).toEqual([200, 200, 200])
})

test('a hook that throws is reported and refuses nobody', async () => {
  const report = vi.spyOn(console, 'error').mockImplementation(() => {})
  onTestFinished(() => report.mockRestore())
  const onRefusal = () => Promise.reject(new Error('the log is full'))
  expect(await statuses(appWith(rateLimit({ ...one, dryRun: true, onRefusal })), 2)).toEqual([200, 200])
  expect(report).toHaveBeenCalledOnce()
})

test('the response of onMissingKey is not sent', async () => {
  const onMissingKey = (c) => c.text('who are you?', 401)
  const app = appWith(rateLimit({ ...one, key: query('user'), onMissingKey, dryRun: true }))
  expect(await statuses(app, 1)).toEqual([200])
})
