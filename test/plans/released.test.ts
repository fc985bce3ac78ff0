// Quotas that a release's own code has stored, and goes on charging beside this code.

import * as current from 'hono-spillway'
import { postgresStore } from 'hono-spillway/postgres'
import { redisStore } from 'hono-spillway/redis'
import { sqliteStore } from 'hono-spillway/sqlite'
import { manualClock } from 'hono-spillway/testing'
import { durableObjectStore } from 'hono-spillway/workers'
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest'
import { mapDriver } from '../stores/map-driver.js'
import { sqliteFile } from '../stores/sqlite/support.js'
import { startPostgres } from '../support/postgres.js'
import { lacks } from '../support/programs.js'
import { startRedis } from '../support/redis.js'
import { importReleased, lacksRelease } from '../support/released.js'
import { bundle } from '../support/workerd.js'
import { middayZone } from './own-time.js'
import { at, newName, PATIENT, times } from './support.js'
import { relay, startObjects } from './workerd.js'

const key = 'Zoë {♠}:1'
const CURRENT = { ...current, postgresStore, redisStore, sqliteStore, durableObjectStore }
const FIXED = { limit: 1000, period: 'day', timeZone: middayZone() }
const PLAN = { ...FIXED, limit: async () => 1000, keepPeriods: 2 }

const loaded = {}
const load = (version) => (loaded[version] ??= importReleased(version))

function upgrades(start, connect, versions = ['0.2']) {
  let server = null
  beforeAll(async () => {
    server = await start()
  })
  afterAll(() => server.close?.())

  /** A replica of the release, and two of this code. */
  async function deploy(version, before, after = before) {
    const name = newName()
    const gateOf = (library, options) => library.quota({ ...options, name, store: connect(library, server) })
    return [gateOf(await load(version), before), gateOf(CURRENT, after), gateOf(CURRENT, after)]
  }

  const KINDS = [
    ...versions.map((version) => [version, 'fixed quota', FIXED, FIXED]),
    ['0.2', 'fixed quota that becomes a plan', FIXED, { ...PLAN, anchor: Date.now() - 3_600_000 }],
    ['0.2', 'plan', PLAN, PLAN],
  ]

  test.each(KINDS)("%s's %s keeps its count, and what old replicas add", async (version, _, ...options) => {
    const [old, one, other] = await deploy(version, ...options)
    await old.enter({ key, cost: 600 })
    expect((await one.enter({ key, cost: 401 })).reason).toBe('quota_exceeded')
    const running = await old.enter({ key, cost: 200 })
    await one.enter({ key, cost: 50 })
    await running.settle(29.5)
    expect((await other.usage(key)).used).toBe(679.5)
    await times(30, (i) => [old, one, other][i % 3].enter({ key, cost: 2 }))
    expect([(await one.usage(key)).used, (await other.usage(key)).used]).toEqual([739.5, 739.5])
  })

  test("an old replica's refund of all that a key has used reaches a replica that never saw the charge", async () => {
    const [old, one, other] = await deploy('0.2', FIXED)
    await old.enter({ key: 'another customer' })
    const running = await old.enter({ key, cost: 400 })
    await one.enter({ key, cost: 5 })
    await running.settle(0)
    expect((await other.usage(key)).used).toBe(5)
  })

  test.each([FIXED, PLAN])('top-ups stay, and their ids are still known, with %j', async (options) => {
    const [old, one, other] = await deploy('0.2', options)
    const grantAll = (gate) => times(7, (i) => gate.grant(key, 10, { id: `payment ${i}` }))
    await grantAll(old)
    await old.enter({ key, cost: 1000 })
    await old.enter({ key, cost: 30 })
    expect(await one.grant(key, 5, { id: 'new' })).toBe(true)
    await old.grant(key, 100, { id: 'during the deploy' })
    expect(await grantAll(other)).not.toContain(true)
    expect(await other.grant(key, 100, { id: 'during the deploy' })).toBe(false)
    expect(await one.usage(key)).toMatchObject({ used: 1030, granted: 175, remaining: 145 })
  })
}

describe.skipIf(lacksRelease)('after an upgrade', () => {
  const both = ['0.1', '0.2']

  describe('on createStore', () =>
    upgrades(mapDriver, (library, driver) => library.createStore(driver, PATIENT)))

  describe('on SQLite', () =>
    upgrades(sqliteFile, (library, file) => library.sqliteStore(file.open(), PATIENT)))

  describe.skipIf(lacks('redis-server'))('on Redis', () =>
    upgrades(startRedis, (library, server) => library.redisStore(server.connect(), PATIENT), both),
  )

  describe.skipIf(lacks('postgres'))('on Postgres', () =>
    upgrades(startPostgres, (library, server) => library.postgresStore(server.connect({ max: 2 }), PATIENT)),
  )

  describe('on Durable Objects', () => {
    const stdin = { contents: relay('./src'), resolveDir: process.cwd() }
    const start = async () => startObjects(await bundle(undefined, { stdin }))
    upgrades(start, (library, objects) => library.durableObjectStore(objects.namespace(), PATIENT), both)
  })

  test("history opens whole, no threshold is repeated, and an old replica's late settlement finds its period", async () => {
    const clock = manualClock(at('2027-01-20T00:00'))
    const driver = mapDriver(clock.now)
    const events = []
    const [old, upgraded] = [await load('0.2'), CURRENT].map(({ quota, createStore }) =>
      quota({
        name: 'tokens',
        period: 'month',
        limit: 1000,
        anchor: at('2026-06-15T00:00'),
        keepPeriods: 3,
        thresholds: [0.5],
        onThreshold: ({ usage }) => events.push(usage.used),
        store: createStore(driver, { clock }),
      }),
    )
    const history = (gate) => times(4, (periodsAgo) => gate.usage(key, { periodsAgo }))
    await old.grant(key, 100, { id: 'payment' })
    await old.enter({ key, cost: 111 })
    await clock.advance(at('2027-04-14T23:00') - clock.now())
    const running = await old.enter({ key, cost: 400 })
    await clock.advance(7_200_000)
    await old.enter({ key, cost: 600 })
    expect(await history(upgraded)).toMatchObject(await history(old))

    await running.settle(17)
    await upgraded.enter({ key })
    expect((await history(upgraded)).map(({ used }) => used)).toEqual([601, 17, 0, 111])
    expect(events).toEqual([600])
  })

  test('on a driver that cannot say whether there is old data, the looking ends when all of it has', async () => {
    const clock = manualClock(at('2027-01-20T00:00'))
    const driver = mapDriver(clock.now)
    const [old, upgraded] = [await load('0.2'), CURRENT].map(({ quota, createStore }) =>
      quota({
        name: 'calls',
        period: 'month',
        limit: 9,
        keepPeriods: 6,
        store: createStore(driver, { clock }),
      }),
    )
    await old.enter({ key, cost: 4 })
    await upgraded.enter({ key: 'another customer' })
    await clock.advance(at('2027-07-31T00:00') - clock.now())
    expect((await upgraded.usage(key, { periodsAgo: 6 })).used).toBe(4)
    await clock.advance(at('2028-01-01T00:00') - clock.now())
    const update = vi.spyOn(driver, 'update')
    await upgraded.enter({ key: 'a new customer' })
    expect(update).toHaveBeenCalledTimes(1)
  })

  test('old data that has been still for ten minutes costs no call, and usage still reads it', async () => {
    const clock = manualClock(at('2027-01-20T00:00'))
    const driver = { ...mapDriver(clock.now), hasKeys: async () => true }
    const [old, upgraded] = [await load('0.2'), CURRENT].map(({ quota, createStore }) =>
      quota({ name: 'calls', period: 'month', limit: 1000, store: createStore(driver, { clock }) }),
    )
    const running = await old.enter({ key, cost: 400 })
    for (let minute = 0; minute < 12; minute++, await clock.advance(60_000)) await upgraded.enter({ key })
    const update = vi.spyOn(driver, 'update')
    await upgraded.enter({ key })
    expect(update).toHaveBeenCalledTimes(1)
    await running.settle(0)
    expect((await upgraded.usage(key)).used).toBe(13)
  })
})
