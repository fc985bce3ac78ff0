import { once } from 'node:events'
import { setImmediate } from 'node:timers/promises'
import { Hono } from 'hono'
import { admitAll, hashKey, quota, rate, slots } from 'hono-spillway'
import { redisStore } from 'hono-spillway/redis'
import { checkStore, manualClock } from 'hono-spillway/testing'
import { Redis } from 'ioredis'
import { createClient, createClientPool, RESP_TYPES } from 'redis'
import { createClient as createClient4 } from 'redis4'
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest'
import { systemClock } from '../../../src/admission/core/clock.js'
import { RefusalCache } from '../../../src/admission/stores/redis/refusal-cache.js'
import { lacks } from '../../support/programs.js'
import { scriptCalls, startRedis } from '../../support/redis.js'
import { ALGORITHMS, START_MS } from '../contract.js'
import { onClock } from './on-clock.js'
import { admitted, eventually, HOUR, PATIENT, redisForTest, remainingIn, replica } from './support.js'

test('bad wiring throws at construction, and never quotes a URL', () => {
  const client = new Redis({ lazyConnect: true, path: '/nonexistent' })
  expect(() => redisStore('redis://:hunter2@localhost')).toThrow(/^(?!.*hunter2).*an ioredis client/)
  expect(() => redisStore(createClientPool())).toThrow('createClient() or createCluster()')
  expect(() => redisStore(Promise.resolve(client))).toThrow('await its connect()')
  expect(() => redisStore(client, { prefix: '{a}' })).toThrow('prefix is "{a}"')
  expect(() => redisStore(client, { timeoutMs: 0 })).toThrow('timeoutMs is 0')
  expect(() => redisStore(client, { onFailure: 'ajar' })).toThrow('onFailure is "ajar"')
  expect(() => redisStore(client, { timeout: 5 })).toThrow('no option "timeout"')
  expect(() => rate({ limit: 1, windowMs: 1, store: redisStore(client) })).toThrow('name is undefined')
  expect(client.status).toBe('wait')
})

test('a node-redis client that was never connected is named as the cause', async () => {
  const { gate, reports } = replica(createClient())
  expect((await gate.enter()).reason).toBe('store_unavailable')
  expect(reports[0].error.message).toContain('connect() was never called')
})

test('a flood of refused keys pushes the oldest refusals out of the cache', () => {
  const clock = manualClock()
  const refusals = new RefusalCache(clock)
  const policy = { name: 'api', algorithm: 'gcra', limit: 1, burst: 1, windowMs: HOUR }
  const charges = Array.from({ length: 30_000 }, (_, key) => ({ policy, key: `${key}`, cost: 1 }))
  for (const charge of charges) refusals.set(charge, { numbers: [0, 1e9, 0, 1e9], localAt: clock.now() }, 1)
  expect([refusals.get(charges.slice(0, 1)), refusals.get(charges.slice(-1))?.[0].ok]).toEqual([
    undefined,
    false,
  ])
})

describe.skipIf(lacks('redis-server'))('on one Redis', () => {
  const redis = {}
  beforeAll(async () => {
    redis.server = await startRedis()
    redis.admin = redis.server.connect()
  })
  beforeEach(() => redis.admin.flushall())
  afterAll(() => redis.server.close())

  test.each([
    {},
    { lazyConnect: true },
    { lazyConnect: true, enableOfflineQueue: false },
    { enableAutoPipelining: true, keyPrefix: 'app:' },
    { stringNumbers: true },
    { protocol: 2 },
  ])('a client with %j works before it has connected', async (options) => {
    const client = redis.server.connect(options)
    const before = { ...client.options }
    const { gate } = replica(client)
    const entries = await Promise.all(Array.from({ length: 100 }, () => gate.enter({ key: 'k' })))
    expect(entries.filter(({ ok }) => ok).map(({ budget }) => budget.remaining)).toEqual([
      9, 8, 7, 6, 5, 4, 3, 2, 1, 0,
    ])
    expect(await redis.admin.keys('*gcra')).toEqual([
      `${options.keyPrefix ?? ''}spillway:v2:{api:${hashKey('k')}}:gcra`,
    ])
    expect(client.options).toEqual(before)
    expect(await client.echo('mine')).toBe('mine')
  })

  test.each([
    {},
    { RESP: 2 },
    { disableOfflineQueue: true },
    { keyPrefix: 'app:' },
    { clientSideCache: { maxEntries: 10 } },
    { commandOptions: { typeMapping: { [RESP_TYPES.BLOB_STRING]: String } } },
  ])('a node-redis client with %j shares its keys with ioredis, before it has connected', async (options) => {
    const { keyPrefix } = options
    const clients = [redis.server.connectNodeRedis(options), redis.server.connect({ keyPrefix })]
    const [first, second] = clients.map((client) => replica(client).gate)
    expect([await admitted(first, 4, 'k'), await admitted(second, 100, 'k')]).toEqual([4, 6])
    expect(await redis.admin.keys('*gcra')).toEqual([
      `${keyPrefix ?? ''}spillway:v2:{api:${hashKey('k')}}:gcra`,
    ])
    expect(await clients[0].echo('mine')).toBe('mine')
  })

  test.each([
    ['connect', 'quit'],
    ['connectNodeRedis', 'close'],
  ])('slots released just before %s().%s() are all freed, and that is no outage', async (connect, close) => {
    const client = redis.server[connect]()
    const { store, states } = replica(client)
    const streams = slots({ name: 'streams', max: 3, store })
    for (const permit of await Promise.all([1, 2, 3].map(() => streams.enter()))) permit.release()
    await client[close]()
    expect([await redis.admin.keys('*leases'), states()]).toEqual([[], []])
  })

  test('closing a client that is still connecting answers its calls, and leaves no timer', async () => {
    const clock = manualClock()
    const client = redis.server.connect()
    const entry = replica(client, { ...PATIENT, clock }).gate.enter()
    await setImmediate()
    client.disconnect()
    expect((await entry).reason).toBe('store_unavailable')
    expect(clock.timers).toBe(0)
  })

  test('time spent starting up, before the client has reached Redis, is no outage', async () => {
    const clock = manualClock(START_MS)
    const client = redis.server.connect({ lazyConnect: true })
    const { gate, states } = replica(client, { clock })
    redis.server.freeze()
    onTestFinished(redis.server.thaw)
    vi.spyOn(client, 'connect').mockResolvedValueOnce()
    const entry = gate.enter()
    await setImmediate()
    await clock.advance(249)
    client.connect()
    await once(client, 'connect')
    await clock.advance(100)
    redis.server.thaw()
    expect([(await entry).ok, states()]).toEqual([true, []])
  })

  test('prefixes keep two services apart on one client', async () => {
    const client = redis.server.connect()
    const spend = async (prefix) => (await replica(client, { ...PATIENT, prefix }, 1).gate.enter()).ok
    expect([await spend('shop'), await spend('blog'), await spend('shop')]).toEqual([true, true, false])
  })

  test('a replica whose clock is 20 s ahead decides the same', async () => {
    const ahead = { ...systemClock, now: () => systemClock.now() + 20_000, wall: () => Date.now() + 20_000 }
    for (const algorithm of ['gcra', 'sliding-log']) {
      const [right, wrong] = [systemClock, ahead].map((clock) => {
        const store = redisStore(redis.server.connect(), { ...PATIENT, clock })
        return rate({ name: 'api', limit: 1, windowMs: 19_000, algorithm, store })
      })
      expect((await right.enter()).ok).toBe(true)
      expect(await wrong.enter()).toMatchObject({ reason: 'rate_limited' })
    }
  })

  test('every key has an expiry after every kind of operation', async () => {
    const { store } = replica(redis.server.connect())
    const check = async () => {
      const keys = await redis.admin.keys('*')
      expect(keys.length).toBeGreaterThan(0)
      for (const key of keys) expect(await redis.admin.pttl(key), key).not.toBe(-1)
    }
    const gates = ALGORITHMS.map((algorithm) =>
      rate({ name: algorithm, limit: 9, windowMs: HOUR, algorithm, store }),
    )
    for (const gate of [...gates, quota({ name: 'api', limit: 9, period: 'month', store })]) {
      for (const actual of [0, 1, 1e300]) {
        const permit = await gate.enter({ key: `${actual}`, cost: 2 })
        await check()
        await permit.settle(actual)
        await check()
      }
      expect((await gate.enter({ key: '1e+300' })).ok).toBe(false)
      await gate.reset('1e+300')
      await check()
      expect(gate.stats().storeFailures).toBe(0)
    }
    const streams = slots({ name: 'streams', max: 5, maxPerKey: 1, store })
    const leases = [(await streams.enter({ key: 'a' })).handOver(), (await streams.enter()).handOver()]
    for (const lease of leases) {
      await check()
      await streams.renew(lease)
      await check()
      await streams.release(lease)
    }
    expect(await redis.admin.keys('*leases')).toEqual([])
  })

  test('a busy replica keeps a handful of records, not one for each call', async () => {
    const { gate } = replica(redis.server.connect(), PATIENT, 1000)
    for (let call = 0; call < 100; call++) await gate.enter()
    expect(await redis.admin.keys('*:reply:*')).toHaveLength(1)
  })

  describe('what Redis is asked', () => {
    const onManualClock = (clock, limit) =>
      replica(onClock(redis.server.connect(), clock), { ...PATIENT, clock }, limit)
    const callsDuring = async (work) => {
      const before = await scriptCalls(redis.admin)
      await work()
      return (await scriptCalls(redis.admin)) - before
    }

    test('the decisions of one turn go in batches of 64', async () => {
      const { gate } = replica(redis.server.connect())
      await gate.peek()
      const burst = () => Promise.all(Array.from({ length: 257 }, (_, key) => gate.enter({ key: `${key}` })))
      expect(await callsDuring(burst)).toBe(5)
    })

    test('a refused caller who hammers for a second costs four calls, and is told the exact wait', async () => {
      const clock = manualClock(START_MS)
      const { gate } = onManualClock(clock, 1)
      await gate.enter()
      const hammer = async () => {
        for (let ms = 0; ms < 1000; ms++, await clock.advance(1)) {
          expect((await gate.enter()).retryAfterMs).toBe(1000 * HOUR - ms)
        }
      }
      expect(await callsDuring(hammer)).toBe(4)
    })

    test('stacked limits are one call, and none while their refusal is cached', async () => {
      const { gate, store } = onManualClock(manualClock(START_MS), 1)
      const daily = rate({ name: 'daily', limit: 5, windowMs: 24 * HOUR, store })
      const app = new Hono()
        .use(
          admitAll([
            { gate: daily, key: 'k' },
            { gate, key: 'k' },
          ]),
        )
        .get('/', (c) => c.text('ok'))
      await Promise.all([gate.peek(), daily.peek()])
      for (const [status, calls] of [
        [200, 1],
        [429, 1],
        [429, 0],
      ]) {
        expect(await callsDuring(async () => expect((await app.request('/')).status).toBe(status))).toBe(
          calls,
        )
      }
      expect((await daily.enter({ key: 'k' })).budget.remaining).toBe(3)
    })

    test.each([
      ['reset', (gate) => gate.reset()],
      ['refund', (_, permit) => permit.settle(0)],
    ])("another replica's %s is seen within 250 ms", async (_, change) => {
      const clock = manualClock(START_MS)
      const [here, there] = [onManualClock(clock, 1).gate, onManualClock(clock, 1).gate]
      const permit = await there.enter()
      expect((await here.enter()).ok).toBe(false)
      await change(there, permit)
      expect((await here.peek()).remaining).toBe(1)
      await clock.advance(250)
      expect((await here.enter()).ok).toBe(true)
    })
  })
})

describe.skipIf(lacks('redis-server'))('on a Redis of its own', () => {
  test('node-redis 4 passes checkStore, and shares its keys with ioredis', async () => {
    const server = await redisForTest()
    const client = createClient4({ url: server.url }).on('error', () => {})
    await client.connect()
    onTestFinished(() => client.disconnect())
    await checkStore(() => redisStore(client, PATIENT))
    await replica(client).gate.enter({ key: 'k', cost: 3 })
    expect(await remainingIn(server, 'k')).toBe(7)
  })

  test.each([
    null,
    7,
    'text',
    [],
    Buffer.alloc(3),
    Buffer.alloc(16),
    Buffer.alloc(64, 0x7e),
    Buffer.alloc(64, 0xff),
  ])('the reply %j is a failure of that call, and nothing worse', async (reply) => {
    const client = (await redisForTest()).connectNodeRedis()
    const { gate, states } = replica(client)
    await gate.peek()
    vi.spyOn(client, 'sendCommand').mockResolvedValueOnce(reply)
    const entry = await gate.enter()
    expect(entry.ok || entry.reason === 'store_unavailable').toBe(true)
    await eventually(async () => expect((await gate.enter()).ok).toBe(true))
    expect(states()).toEqual(entry.ok ? [] : ['away', 'back'])
  })

  test.each(['time', 'zadd'])('a user without +%s is told which command it needs', async (command) => {
    const server = await redisForTest()
    await server.connect().acl('SETUSER', 'app', 'on', '>secret', '~*', '+@all', `-${command}`)
    const { store, reports } = replica(server.connect({ username: 'app', password: 'secret' }))
    expect((await slots({ name: 'streams', max: 1, store }).enter()).reason).toBe('store_unavailable')
    expect(reports[0].error.message).toMatch(new RegExp(`needs ${command}|'${command}' command`, 'i'))
  })

  test("a reset that ends at a fraction of a millisecond passes Lua 5.4's string.format", async () => {
    const clock = manualClock(START_MS)
    const { store } = replica(onClock((await redisForTest()).connect(), clock), { ...PATIENT, clock })
    const gate = rate({ name: 'sevenths', limit: 7, windowMs: 1000, store })
    await gate.enter()
    await gate.reset()
    expect((await gate.peek()).remaining).toBe(7)
  })

  test('in a large Redis the search for old keys goes in short steps, and keeps its answer meanwhile', async () => {
    const client = (await redisForTest()).connect()
    await client.eval("for key = 1, 125000 do redis.call('SET', key, '') end", 0)
    const { driver } = replica(client).store
    const ask = () => driver.hasKeys('v1:', { restart() {} })
    expect([await ask(), await ask(), await ask(), await ask()]).toEqual([undefined, undefined, false, false])
    await client.set('spillway:v1:{api:k}:gcra', '')
    expect([await ask(), await ask(), await ask()]).toContain(true)
  })
})
