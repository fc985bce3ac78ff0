// The store on a pool, a client and a database that the app uses too.

import { setTimeout as sleep } from 'node:timers/promises'
import { quota, rate } from 'hono-spillway'
import { postgresStore } from 'hono-spillway/postgres'
import postgres4 from 'postgres'
import postgres3 from 'postgres3'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { eventually } from '../../support/eventually.js'
import { startPgBouncer } from '../../support/pgbouncer.js'
import { startPostgres } from '../../support/postgres.js'
import { lacks } from '../../support/programs.js'

const EXACT = { onFailure: 'closed', timeoutMs: 20_000 }
const api = (store, limit) => rate({ name: 'api', limit, windowMs: 864e8, store })
const times = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)))

describe.skipIf(lacks('postgres'))('the Postgres store beside the app', () => {
  let server = null
  let admin = null
  const column = async (sql) => (await admin.query({ text: sql, rowMode: 'array' })).rows.flat()
  const schemasOf = (table) => column(`SELECT schemaname FROM pg_tables WHERE tablename = '${table}'`)

  beforeAll(async () => {
    server = await startPostgres()
    admin = server.connect()
    await admin.query('CREATE SCHEMA a; CREATE SCHEMA b; CREATE SCHEMA c')
  })
  afterAll(() => server.close())

  test('three times as many handlers as connections settle inside their transactions', async () => {
    const pool = server.connect({ max: 4, application_name: 'busy' })
    const store = postgresStore(pool, { table: 'busy', ...EXACT })
    const tokens = quota({ name: 'tokens', limit: 10_000, period: 'month', store })
    await times(12, async () => {
      for (let request = 0; request < 5; request++) {
        const permit = await tokens.enter({ cost: 100 })
        const client = await pool.connect()
        await client.query('BEGIN; SELECT pg_sleep(0.01)')
        await permit.settle(7)
        await client.query('COMMIT')
        client.release()
      }
    })
    expect([(await tokens.peek()).remaining, tokens.stats().storeFailures]).toEqual([10_000 - 60 * 7, 0])
    await pool.end()
    await eventually(() =>
      column("SELECT pid FROM pg_stat_activity WHERE application_name = 'busy'"),
    ).toEqual([])
  })

  test("with the pool exhausted, it connects with the pool's password and connect listeners", async () => {
    const pool = server.connect({ max: 1, password: 'secret' })
    const passwords = []
    pool.on('connect', (client) => passwords.push(client.password))
    const taken = await pool.connect()
    onTestFinished(() => taken.release())
    expect((await api(postgresStore(pool, { table: 'spare', ...EXACT }), 1).enter()).ok).toBe(true)
    expect([passwords, pool.waitingCount]).toEqual([['secret', 'secret'], 0])
  })

  test('an app that sets search_path for each tenant has one table and one limit', async () => {
    let admitted = 0
    for (const first of ['a', 'b']) {
      const pool = server.connect({ max: 1 })
      const gate = api(postgresStore(pool, { table: 'tenants', ...EXACT }), 5)
      for (const tenant of [first, ...'abcabcabc']) {
        await pool.query(`SET search_path = ${tenant}`)
        if ((await gate.enter()).ok) admitted++
        expect((await pool.query('SHOW search_path')).rows[0].search_path).toBe(tenant)
      }
    }
    expect([admitted, await schemasOf('tenants')]).toEqual([5, ['public']])
  })

  test("a table that is already on the connection's own path is the one used", async () => {
    await api(postgresStore(admin, { table: 'c.existing', ...EXACT }), 5).enter()
    const pool = server.connect({ max: 1 })
    await pool.query('SET search_path = c')
    expect((await api(postgresStore(pool, { table: 'existing', ...EXACT }), 5).peek()).remaining).toBe(4)
    expect(await schemasOf('existing')).toEqual(['c'])
  })

  test('the table that the store creates is closed to roles that default privileges favour', async () => {
    await admin.query(`CREATE SCHEMA open; CREATE ROLE "web user" LOGIN; GRANT USAGE ON SCHEMA open TO PUBLIC;
      ALTER DEFAULT PRIVILEGES IN SCHEMA open GRANT ALL ON TABLES TO "web user", PUBLIC`)
    await times(6, () => postgresStore(server.connect(), { table: 'open.limits' }).ready())
    const web = server.connect({ user: 'web user' })
    await expect(web.query('DELETE FROM open.limits')).rejects.toThrow('permission denied')
    await admin.query('GRANT SELECT ON open.limits TO "web user"')
    await postgresStore(admin, { table: 'open.limits' }).ready()
    expect((await web.query('SELECT key FROM open.limits')).rowCount).toBe(1)
  })

  describe.each([
    ['3', postgres3],
    ['4', postgres4],
  ])('postgres.js %s', (version, postgres) => {
    function connect(options) {
      const sql = postgres(server.url, options)
      onTestFinished(() => sql.end({ timeout: 0 }))
      return sql
    }

    test('retires connections under load, and nobody is refused', async () => {
      const store = postgresStore(connect({ max: 2, max_lifetime: 0.05 }), {
        table: `retired${version}`,
        ...EXACT,
      })
      const gate = api(store, 1e6)
      const endsAt = performance.now() + 700
      await times(8, async (key) => {
        while (performance.now() < endsAt) {
          expect((await gate.enter({ key: `${key}` })).ok).toBe(true)
          await sleep(key)
        }
      })
    })

    test('is left on a server that has become read-only, and the error names the option', async () => {
      const sql = connect({ max: 1 })
      const errors = []
      const onStatus = ({ error }) => errors.push(error.message)
      const gate = api(postgresStore(sql, { table: `standby${version}`, ...EXACT, onStatus }), 5)
      await gate.enter()
      await sql.unsafe('SET default_transaction_read_only = on')
      expect((await gate.enter()).reason).toBe('store_unavailable')
      expect(errors).toEqual([expect.stringContaining('target_session_attrs')])
    })
  })

  test("a lone caller's write is prepared", async () => {
    const pool = server.connect({ max: 1 })
    const gate = api(postgresStore(pool, { table: 'prepared', ...EXACT }), 9)
    for (let call = 0; call < 12; call++) expect((await gate.enter()).ok).toBe(call < 9)
    expect(
      (await pool.query("SELECT FROM pg_prepared_statements WHERE name LIKE 'spillway%'")).rowCount,
    ).toBe(1)
  })

  test.skipIf(lacks('pgbouncer'))(
    'a pooler that mixes prepared statements up is no outage, and each call counts once',
    async () => {
      const bouncer = await startPgBouncer(server)
      onTestFinished(bouncer.close)
      const gates = await times(3, () =>
        api(
          postgresStore(server.connect({ port: bouncer.port }), {
            table: 'pooled',
            ...EXACT,
          }),
          30,
        ),
      )
      for (let left = 29; left >= 0; left--)
        expect((await gates[left % 3].enter()).budget?.remaining).toBe(left)
      expect(gates.map((gate) => gate.stats().storeFailures)).toEqual([0, 0, 0])
    },
  )

  test('racing writes are no outage where transactions are serializable by default', async () => {
    const options = '-c default_transaction_isolation=serializable'
    const admitted = await times(4, async () => {
      const gate = api(postgresStore(server.connect({ options }), { table: 'strict', ...EXACT }), 400)
      let count = 0
      for (let call = 0; call < 100; call++) if ((await gate.enter()).ok) count++
      return count
    })
    expect(admitted).toEqual([100, 100, 100, 100])
  })

  test.each([
    ['table', 'LOCK locked_table'],
    ['row', 'SELECT FROM locked_row FOR UPDATE'],
  ])(
    "a locked %s takes at most one of the app's connections, and nothing is charged later",
    async (what, lock) => {
      const table = `locked_${what}`
      const pool = server.connect({ application_name: table })
      const patient = api(postgresStore(admin, { table, ...EXACT }), 9)
      const gate = api(postgresStore(pool, { table, onFailure: 'closed', timeoutMs: 200, onStatus() {} }), 9)
      await patient.peek()
      await eventually(async () => (await gate.enter()).ok).toBe(true)
      const { remaining } = await patient.peek()
      const locker = await admin.connect()
      await locker.query(`BEGIN; ${lock}`)
      for (let call = 0; call < 3; call++, await sleep(510)) expect((await gate.enter()).ok).toBe(false)
      const waiting = `SELECT pid FROM pg_stat_activity WHERE application_name = '${table}' AND state = 'active'`
      expect((await column(waiting)).length).toBeLessThanOrEqual(1)
      await locker.query('COMMIT')
      locker.release()
      await eventually(() => column(waiting)).toEqual([])
      expect((await patient.peek()).remaining).toBe(remaining)
    },
  )

  test('pg leaves a connection that has become read-only', async () => {
    const pool = server.connect({ max: 1 })
    const gate = api(postgresStore(pool, { table: 'standby', ...EXACT, onStatus() {} }), 5)
    await gate.enter()
    await pool.query('SET default_transaction_read_only = on')
    expect((await gate.enter()).reason).toBe('store_unavailable')
    await eventually(async () => (await gate.enter()).budget?.remaining).toBe(3)
  })
})
