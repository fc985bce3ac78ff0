import { setTimeout as sleep } from 'node:timers/promises'
import { Hono } from 'hono'
import { admitAll, quota, rate } from 'hono-spillway'
import { postgresSchema, postgresStore } from 'hono-spillway/postgres'
import { checkStore, manualClock } from 'hono-spillway/testing'
import pg from 'pg'
import postgres from 'postgres'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { deferred } from '../../support/deferred.js'
import { eventually } from '../../support/eventually.js'
import { startPostgres } from '../../support/postgres.js'
import { lacks } from '../../support/programs.js'
import { HOSTILE_KEYS } from '../contract.js'

const EXACT = { onFailure: 'closed', timeoutMs: 20_000 }
const api = (store, limit = 10) => rate({ name: 'api', limit, windowMs: 864e8, store })
const times = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)))

describe.skipIf(lacks('postgres'))('the Postgres store', () => {
  let server = null
  let admin = null
  let tables = 0
  const newTable = () => `limits_${++tables}`
  const one = async (sql) => Object.values((await admin.query(sql)).rows[0])[0]

  beforeAll(async () => {
    server = await startPostgres()
    admin = server.connect()
    await admin.query('CREATE ROLE app LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC')
  })
  afterAll(() => server.close())

  function postgresJs(options) {
    const sql = postgres(server.url, options)
    onTestFinished(() => sql.end({ timeout: 0 }))
    return sql
  }

  test.each([
    ['pg', () => server.connect()],
    ['postgres.js, with its own names for columns', () => postgresJs({ transform: postgres.pascal })],
  ])('checkStore passes on %s', async (_, connect) => {
    const table = newTable()
    await expect(checkStore(() => postgresStore(connect(), { table }))).resolves.toBeUndefined()
  })

  test('the time is that of Postgres, and keys and values are plain data, whatever the settings', async () => {
    const options = '-c standard_conforming_strings=off -c default_transaction_isolation=serializable'
    const store = postgresStore(server.connect({ options }), { table: newTable(), clock: manualClock(5) })
    for (const key of [...HOSTILE_KEYS, "'); DROP TABLE x; --", "\\'", '$1', "$&$'", 'x'.repeat(10_000)]) {
      const swap = () =>
        store.update({ name: key, kind: key, key }, (old, nowMs) => ({ result: [old, nowMs], value: key }))
      expect((await swap()).result[0]).toBeUndefined()
      expect(await swap()).toEqual({ ok: true, local: false, result: [key, expect.closeTo(Date.now(), -5)] })
    }
  })

  test('stacked limits taken in opposite orders are exact, and never deadlock', async () => {
    const table = newTable()
    const apps = [false, true, false, true].map((isReversed) => {
      const store = postgresStore(server.connect(), { table, ...EXACT })
      const gates = [api(store, 100), quota({ name: 'plan', limit: 150, period: 'month', store })]
      const layer = admitAll(
        (isReversed ? gates.toReversed() : gates).map((gate) => ({ gate, key: () => 'a' })),
      )
      return { gates, app: new Hono().use(layer).get('/', (c) => c.text('ok')) }
    })
    const statuses = await times(16, async (caller) => {
      const seen = []
      for (let call = 0; call < 15; call++) seen.push((await apps[caller % 4].app.request('/')).status)
      return seen
    })
    expect(statuses.flat().sort()).toEqual([...Array(100).fill(200), ...Array(140).fill(429)])
    expect((await apps[0].gates[1].peek('a')).remaining).toBe(50)
  })

  test('a burst shares a few transactions on one connection, and refusals write nothing', async () => {
    const [pool, table] = [server.connect(), newTable()]
    const gate = api(postgresStore(pool, { table, ...EXACT }), 1)
    await gate.peek()
    let borrowed = 0
    pool.on('acquire', () => borrowed++)
    await times(640, (key) => gate.enter({ key: `${key}` }))
    expect([borrowed, pool.totalCount]).toEqual([10, 1])
    const versions = () => one(`SELECT sum(xmin::text::bigint + xmax::text::bigint) FROM ${table}`)
    const before = await versions()
    expect((await times(640, (key) => gate.enter({ key: `${key}` }))).some(({ ok }) => ok)).toBe(false)
    expect(await versions()).toBe(before)
  })

  test.each([
    ['pg', () => server.connect()],
    ['postgres.js', postgresJs],
  ])('a stall of this process before a write is no outage and charges once, on %s', async (_, connect) => {
    const store = postgresStore(connect(), { table: newTable(), onFailure: 'closed', timeoutMs: 400 })
    await store.ready()
    let stalls = 1
    const add = (count = 0) => {
      if (stalls-- > 0) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500)
      return { result: count + 1, value: count + 1 }
    }
    const update = () => store.update({ name: 'n', kind: 'count' }, add)
    expect([(await update()).result, (await update()).result]).toEqual([1, 2])
    expect(store.stats('n').storeFailures).toBe(0)
  })

  test.each([
    ['pg', () => server.connect()],
    ['postgres.js', postgresJs],
  ])('while the table is locked, calls on %s are refused and not charged later', async (_, connect) => {
    // SHARE lets the read through and holds up the write.
    for (const mode of ['ACCESS EXCLUSIVE', 'SHARE']) {
      const table = newTable()
      const store = postgresStore(connect(), { table, onFailure: 'closed', timeoutMs: 200, onStatus() {} })
      await store.ready()
      const locker = await admin.connect()
      await locker.query(`BEGIN; LOCK ${table} IN ${mode} MODE`)
      expect((await api(store).enter()).reason).toBe('store_unavailable')
      await locker.query('COMMIT')
      locker.release()
      await eventually(async () => (await api(store).peek()).remaining).toBe(10)
    }
  })

  test('a write that reaches Postgres after its caller has gone is not committed', async () => {
    const [pool, table] = [server.connect(), newTable()]
    const [held, sent] = [deferred(), deferred()]
    const query = pool.query.bind(pool)
    pool.query = (sql) =>
      sql.text.includes('RETURNING') ? held.promise.then(() => query(sql)).finally(sent.resolve) : query(sql)
    const store = postgresStore(pool, { table, onFailure: 'closed', timeoutMs: 400, onStatus() {} })
    await store.ready()
    // Unlike a charge, an update is not given back when its answer comes late.
    expect((await store.update({ name: 'n', kind: 'count' }, () => ({ value: 1 }))).failure).toBe('closed')
    held.resolve()
    await sent.promise
    expect(await one(`SELECT count(*) FROM ${table} WHERE key <> 'format'`)).toBe('0')
  })

  test('expired rows go at most 500 at a time, and live ones stay', async () => {
    const table = newTable()
    await admin.query(`${postgresSchema({ table })}
      INSERT INTO ${table} SELECT n, '[1,0]', CASE WHEN n <= 700 THEN n ELSE 9e12 END FROM generate_series(1, 800) n`)
    const gate = api(postgresStore(server.connect(), { table, createTable: false, ...EXACT }))
    const counts = []
    for (const pauseMs of [0, 1010]) {
      await sleep(pauseMs)
      await gate.enter()
      counts.push(await one(`SELECT count(*) FROM ${table}`))
    }
    expect(counts).toEqual(['302', '102'])
  })

  test('a row that has only just expired is left for a batch that read the time before', async () => {
    const table = newTable()
    await admin.query(
      `${postgresSchema({ table })} INSERT INTO ${table} VALUES ('k', '[1,0]', ${Date.now() - 1000})`,
    )
    await api(postgresStore(server.connect(), { table, ...EXACT })).enter()
    expect(await one(`SELECT count(*) FROM ${table}`)).toBe('3')
  })

  test('ready() names a read-only connection, and a table that is not the store’s', async () => {
    const table = newTable()
    await admin.query(`CREATE TABLE ${table} (key text, value text)`)
    await expect(postgresStore(admin, { table }).ready()).rejects.toThrow(
      `table ${table} is another program's`,
    )
    const replica = server.connect({ options: '-c default_transaction_read_only=on' })
    await expect(postgresStore(replica).ready()).rejects.toThrow('connect to the primary')
  })

  test('a role that may not create the table is given SQL that works', async () => {
    await admin.query('CREATE SCHEMA "Billing"; GRANT USAGE ON SCHEMA "Billing" TO app')
    const errors = []
    const options = { table: 'Billing.limits', ...EXACT, onStatus: ({ error }) => errors.push(error) }
    const store = postgresStore(server.connect({ user: 'app' }), options)
    expect((await api(store).enter()).reason).toBe('store_unavailable')
    const [cause, sql] = errors[0].message.split('Run this SQL:')
    expect(cause).toMatch(/table Billing.limits does not exist and the role may not create it/)
    await admin.query(postgresSchema({ table: 'Billing.limits' }))
    await expect(store.ready()).rejects.toThrow(/may not use table Billing.limits.*\nGRANT SELECT/)
    await admin.query(sql.replace('your_role', 'app'))
    await eventually(async () => (await api(store).enter()).ok).toBe(true)
  })

  test('a missing table, a newer one and a wrong client are named', async () => {
    const table = newTable()
    const ready = () => postgresStore(admin, { table, createTable: false }).ready()
    await expect(ready()).rejects.toThrow(/createTable is false. Run this SQL:\nCREATE TABLE/)
    await admin.query(`${postgresSchema({ table })} UPDATE ${table} SET value = '2'`)
    await expect(ready()).rejects.toThrow(/holds format 2, and this release of Spillway reads format 1/)
    for (const wrong of [undefined, new pg.Client(), 'postgres://me:secret@db/app']) {
      expect(() => postgresStore(wrong)).toThrow(/^(?!.*secret).*must be a pg Pool \(not a Client\)/)
    }
    expect(() => postgresStore(admin, { table: 'a.b.c' })).toThrow(/table is "a.b.c"/)
    expect(() => postgresStore(admin, { createTable: 'false' })).toThrow(/createTable is "false"/)
  })
})
