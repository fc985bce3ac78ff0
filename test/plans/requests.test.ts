// A quota behind a layer.

import { setTimeout as sleep } from 'node:timers/promises'
import { Hono } from 'hono'
import { streamSSE, streamText } from 'hono/streaming'
import {
  admit,
  admitAll,
  createStore,
  lookUp,
  memoryStore,
  permitOf,
  protect,
  quota,
  rate,
  slots,
} from 'hono-spillway'
import { shutdown } from 'hono-spillway/node'
import { manualClock } from 'hono-spillway/testing'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { mapDriver, transactionalDriver } from '../stores/map-driver.js'
import { appWith, DAY, statuses } from '../support/allowances.js'
import { eventually } from '../support/eventually.js'
import { listen } from '../support/serve.js'
import { at, fleetOn, times } from './support.js'

const key = () => 'acme'
const START = at('2027-01-20T00:00')

describe.each([
  ['memory', (clock) => memoryStore({ clock })],
  ['a store of update', (clock) => createStore(mapDriver(clock.now), { clock })],
  ['a store of updateAll', (clock) => createStore(transactionalDriver(clock.now), { clock })],
])('on %s', (_, storeOn) => {
  test.each([0, 1000])(
    'a stack that may wait %i ms looks a plan up once for each request',
    async (maxWaitMs) => {
      const clock = manualClock(START)
      const store = storeOn(clock)
      const [limit, anchor] = [vi.fn(async () => 2), vi.fn(async () => 0)]
      const app = appWith(
        admitAll([
          { gate: slots({ max: 5, clock }) },
          { gate: rate({ name: 'pace', limit: 100, windowMs: 1000, burst: 100, maxWaitMs, store }), key },
          { gate: quota({ name: 'calls', period: 'month', limit, anchor, store }), key, cost: 1 },
        ]),
      )
      expect(await statuses(app, 3)).toEqual([200, 200, 429])
      expect([limit.mock.calls.length, anchor.mock.calls.length]).toEqual([3, 3])
    },
  )
})

test.each(['GET', 'HEAD'])('a %s of a metered stream pays for what was produced', async (method) => {
  const tokens = quota({ limit: 5000, period: 'day', clock: manualClock(START) })
  let produced = 0
  const app = new Hono().get('/', admit(tokens, { key, reserve: 4000 }), (c) =>
    streamText(c, async (stream) => {
      for (const word of ['one', 'two', 'three']) {
        produced++
        permitOf(c, tokens).spend(1)
        await stream.write(word)
      }
    }),
  )
  await (await fetch((await listen(app)).url, { method })).text()
  await eventually(async () => {
    const { used, reserved } = await tokens.usage('acme')
    return [used - produced, reserved, produced > 0]
  }).toEqual([0, 0, true])
})

test.each([
  ['a reserve pays what it has spent', { reserve: 400 }, { spent: 3, events: 1 }, 3],
  ['a cost pays what it has spent', { cost: 400 }, { spent: 3, events: 1 }, 3],
  ['a cost is waived if nothing was sent', { cost: 400 }, { events: 0 }, 0],
  ['a cost is waived if there is an error handler', { cost: 400 }, { events: 1, onError: async () => {} }, 0],
  ['a cost is due if the stream looks whole', { cost: 400 }, { events: 1 }, 400],
])('when streamSSE catches a throw, %s', async (_, terms, { spent = 0, events, onError }, used) => {
  const logged = vi.spyOn(console, 'error').mockImplementation(() => {})
  onTestFinished(() => logged.mockRestore())
  const tokens = quota({ limit: 5000, period: 'day', clock: manualClock(START) })
  const app = appWith(admit(tokens, { key, ...terms }), (c) => {
    const produce = async (stream) => {
      permitOf(c, tokens).spend(spent)
      if (events) await stream.writeSSE({ data: 'one' })
      throw new Error('the model is down')
    }
    return streamSSE(c, produce, onError)
  })
  await (await app.request('/')).text()
  await eventually(() => tokens.usage('acme')).toMatchObject({ used, reserved: 0 })
})

describe.each([
  ['over a socket', async (app) => fetch((await listen(app)).url)],
  ['in process', (app) => app.request('/')],
])('a stream with a cost, whose client leaves %s,', (_, call) => {
  test.each([
    ['pays what it then settles, and reaches no threshold', 17, 17, 0],
    ['pays its price if it settles nothing', undefined, 4000, 1],
  ])('%s', async (_, settled, used, mails) => {
    const onThreshold = vi.fn()
    const clock = manualClock(START)
    const tokens = quota({ limit: 5000, period: 'day', thresholds: [0.8], onThreshold, clock })
    const app = appWith(admit(tokens, { key, cost: 4000 }), (c) =>
      streamSSE(c, async (stream) => {
        const leaving = new Promise((resolve) => stream.onAbort(resolve))
        await stream.writeSSE({ data: 'one' })
        await leaving
        await new Promise(setImmediate)
        if (settled) await permitOf(c, tokens).settle(settled)
      }),
    )
    const reader = (await call(app)).body.getReader()
    await reader.read()
    await reader.cancel()
    await eventually(() => tokens.usage('acme')).toMatchObject({ used, reserved: 0 })
    expect(onThreshold).toHaveBeenCalledTimes(mails)
  })
})

test('a fixed quota that is settled in an outage charges what was settled', async () => {
  const { gates, faults, retrying } = fleetOn([memoryStore()], START)
  const [tokens] = gates(quota, { limit: 5000, period: 'month' })
  const app = appWith(admit(tokens, { key, cost: 4000 }), async (c) => {
    faults.down = true
    await permitOf(c, tokens).settle(17)
    return c.text('ok')
  })
  expect(await statuses(app, 2)).toEqual([200, 503])
  faults.down = false
  await retrying(() => tokens.usage('acme')).toMatchObject({ used: 17, reserved: 0 })
})

test('shutdown reports a settlement that the store has not taken, before it resolves', async () => {
  const { gates, faults } = fleetOn([memoryStore()], START)
  const lost = []
  const onLostSettlement = (each) => sleep(20).then(() => lost.push(each))
  const [tokens] = gates(quota, { limit: 5000, period: 'month', onLostSettlement })
  const { server, url } = await listen(
    appWith(admit(tokens, { key, cost: 17 }), (c) => {
      faults.down = true
      return c.text('ok')
    }),
  )
  await (await fetch(url)).text()
  await shutdown(server, protect(), { graceMs: 1 })
  expect(lost).toEqual([{ key: 'acme', amount: 17, chargedAtMs: START }])
})

test('a customer with 1,000 grants has 500 calls at once admitted', async () => {
  const tokens = quota({
    name: 'tokens',
    limit: 0,
    period: 'month',
    store: createStore(mapDriver(), { clock: manualClock() }),
  })
  await times(1000, (i) => tokens.grant('acme', 1, { id: `${i}`, expiresAt: Infinity }))
  const app = appWith(admit(tokens, { key, cost: 2 }))
  expect(new Set(await times(500, async () => (await app.request('/')).status))).toEqual(new Set([200]))
  expect(await tokens.usage('acme')).toMatchObject({ used: 1000, remaining: 0 })
})

test('lookUp gives the wait and the usage', async () => {
  const daily = quota({ name: 'daily', limit: 1, period: 'day', clock: manualClock(START) })
  daily.enter({ key: 'acme' })
  expect(await lookUp([daily], 'acme')).toMatchObject([
    { gate: 'daily', limited: true, retryAfterMs: DAY, used: 1 },
  ])
  expect(await lookUp([daily], 'other')).toMatchObject([{ limited: false, remaining: 1 }])
})

test('a month and a day cannot share a name on one store', () => {
  const options = { name: 'calls', limit: 1, store: memoryStore() }
  quota({ ...options, period: 'month' })
  expect(() => quota({ ...options, period: 'day' })).toThrow('give this one a name of its own')
})
