import { mkdtemp, readFile, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { hashKey } from 'hono-spillway'
import { describe, expect, onTestFinished, test } from 'vitest'
import { eventually } from '../support/eventually.js'
import { startWorkerd } from '../support/workerd.js'
import { fixture, SPILLWAY, start } from './support.js'

const script = await fixture('store-worker')
const durableObjects = { SPILLWAY: { ...SPILLWAY, className: 'OpenObject' } }
const NOON = Date.UTC(2100, 0, 15, 12)

async function open(options) {
  const worker = await start(script, { durableObjects }, options)
  return {
    ...worker,
    enter: (gate, key = 'ada') => worker.json(`/enter/${gate}/${key}`),
    left: (gate, key = 'ada') => worker.json(`/left/${gate}/${key}`),
    object: (name, action, body) => worker.json(`/object/${action}?name=${name}`, { method: 'POST', body }),
    seen: async (what) => (await worker.json('/seen'))[what],
  }
}

describe('the Durable Object store', () => {
  test('lets two Workers admit exactly 50 of 400 concurrent calls, from cold and with its defaults', async () => {
    const workerd = await startWorkerd([
      { name: 'a', script, serviceBindings: { SELF: 'a', OTHER: 'b' }, durableObjects: { SPILLWAY } },
      { name: 'b', script, durableObjects: { SPILLWAY: { ...SPILLWAY, scriptName: 'a' } } },
    ])
    onTestFinished(() => workerd.stop())
    for (const key of ['first', 'second']) {
      const statuses = await workerd.json(`/burst?key=${key}`)
      expect([200, 429].map((status) => statuses.filter((each) => each === status).length)).toEqual([50, 350])
    }
    expect(await workerd.json('/stats/fifty')).toMatchObject({ storeFailures: 0 })
  })

  test('keeps a spent quota and a held slot through an eviction and a restart', async () => {
    const durableObjectsPersist = await mkdtemp(join(tmpdir(), 'spillway-'))
    onTestFinished(() => rm(durableObjectsPersist, { recursive: true }))
    const both = async (worker) => [await worker.enter('monthly'), await worker.enter('seats')]
    const before = await open({ durableObjectsPersist })
    await before.json(`/time/${NOON}`)
    expect([...(await both(before)), await before.enter('monthly')]).toEqual(['ok', 'ok', 'ok'])

    for (const name of await before.seen('named')) expect(await before.object(name, 'evict')).toMatch(/abort/)
    expect(await both(before)).toEqual(['quota_exceeded', 'too_many_concurrent'])
    await before.stop()

    const after = await open({ durableObjectsPersist })
    await after.json(`/time/${NOON}`)
    expect(await both(after)).toEqual(['quota_exceeded', 'too_many_concurrent'])
  })

  test('spreads keys over many objects', async () => {
    const worker = await open()
    await Promise.all(Array.from({ length: 100 }, (_, host) => worker.enter('gcra', `192.0.2.${host}`)))
    expect((await worker.seen('named')).length).toBeGreaterThan(40)
  })

  test('renews the lease of a request that outlives it', async () => {
    const worker = await open()
    const holder = await worker.hold('/renewed')
    const endsAt = async () =>
      (await worker.object('renewed/slots', 'sql', 'SELECT * FROM leases'))[0]?.ends_at_ms
    await eventually(endsAt).toBeGreaterThan(Date.now() + 600)
    await holder.finish()
    await eventually(endsAt).toBeUndefined()
  })

  test('deletes expired state by alarm, and with the last of it the database', async () => {
    const worker = await open()
    const rows = (name, from) => worker.object(name, 'sql', `SELECT * FROM ${from}`)
    await worker.enter('seats', 'live')
    // Written as if two hours ago, so that the alarms are due now.
    await worker.json('/time/-7200000')
    await worker.enter('seats', 'ended')
    await worker.enter('brief')
    await worker.json('/time/0')
    const brief = (await worker.seen('named')).at(-1)

    await eventually(() => rows('seats/slots', 'leases')).toMatchObject([{ key: `"v2.${hashKey('live')}"` }])
    const [{ ends_at_ms }] = await rows('seats/slots', 'leases')
    await eventually(() => worker.object('seats/slots', 'alarm')).toBe(ends_at_ms)
    await eventually(() => rows(brief, "sqlite_master WHERE name NOT GLOB '_cf_*'")).toEqual([])
    expect([await worker.enter('brief'), await worker.stats('brief')]).toMatchObject([
      'ok',
      { storeFailures: 0 },
    ])
  })

  test('reads what format 1 stored, from the objects that format 1 named', async () => {
    const worker = await open()
    await worker.json(`/time/${NOON}`)
    const dump = await readFile(new URL('./fixtures/format-1.sql', import.meta.url), 'utf8')
    const [schema, ...objects] = dump.split('-- object ')
    for (const object of objects) await worker.object(object.split('\n')[0], 'sql', `${schema}-- ${object}`)

    const gates = ['gcra', 'fixed-window', 'sliding-log', 'sliding-counter', 'monthly']
    expect(await Promise.all(gates.map((gate) => worker.left(gate)))).toEqual([7, 6, 5, 4, 1])
    const seats = [
      await worker.enter('seats'),
      await worker.enter('seats', 'b'),
      await worker.enter('seats', 'c'),
    ]
    expect(seats).toEqual(['too_many_concurrent', 'ok', 'server_busy'])
  })

  test('leaves a later format as it is, and says why it cannot serve', async () => {
    const worker = await open()
    await worker.object('seats/slots', 'sql', 'CREATE TABLE format (version); INSERT INTO format VALUES (2)')
    expect(await worker.enter('seats')).toBe('store_unavailable')
    await eventually(() => worker.output.join('')).toContain('holds format 2')
    expect(await worker.object('seats/slots', 'sql', 'SELECT * FROM format')).toEqual([{ version: 2 }])
  })

  test('names wrong wiring', async () => {
    const worker = await start(script, { durableObjects: { SPILLWAY: 'SpillwayObject' } })
    expect(await worker.json('/wiring')).toEqual([
      expect.stringContaining('namespace is undefined; it must be a Durable Object binding'),
      expect.stringContaining('there is no option "timeout"'),
      expect.stringContaining('timeoutMs is 0'),
    ])
    await worker.json('/enter/gcra/ada')
    await eventually(() => worker.output.join('')).toContain('new_sqlite_classes')
  })

  test.each(['cut', 'command'])(
    'answers by onFailure when the network is in trouble: %s',
    async (trouble) => {
      const worker = await open()
      await worker.json(`/trouble/${trouble}`)
      const twice = async (gate) => [await worker.enter(gate), await worker.enter(gate)]
      const closed = ['store_unavailable', 'store_unavailable']
      expect(await Promise.all(['default', 'local', 'open', 'closed', 'default-slots'].map(twice))).toEqual([
        ['ok', 'rate_limited'],
        ['ok', 'rate_limited'],
        ['ok', 'ok'],
        closed,
        closed,
      ])
      expect(await worker.stats('closed')).toMatchObject({ storeFailures: 2 })
      expect(new Set(await worker.seen('statuses'))).toEqual(new Set(['away']))

      await worker.json('/trouble/none')
      await eventually(() => worker.enter('closed')).toBe('ok')
      expect(await worker.seen('statuses')).toContain('back')
    },
  )

  test('gives back a slot whose release was cut off, with no further request to that Worker', async () => {
    const worker = await open()
    const holder = await worker.hold('/hasty-seat')
    const leases = () => worker.object('seats/slots', 'sql', 'SELECT id FROM leases')
    await worker.json('/trouble/cut')
    await holder.finish()
    await eventually(() => worker.seen('statuses')).toEqual(['away'])
    expect(await leases()).toHaveLength(1)
    await worker.json('/trouble/none')
    await eventually(leases).toEqual([])
  })

  test('does not apply an update whose write was held up until it had been refused', async () => {
    const worker = await open()
    expect(await worker.json('/increment/patient')).toBe(1)
    await worker.json('/trouble/write')
    expect(await worker.json('/increment/hasty')).toBe('closed')
    await worker.json('/trouble/none')
    await worker.json('/finish/write')
    await eventually(() => worker.seen('answered')).toBe(2)
    expect(await worker.json('/increment/patient')).toBe(2)
  })

  test('applies an update once though the answer to its write is lost', async () => {
    const worker = await open()
    await worker.json('/trouble/lost-write')
    expect(await worker.json('/increment/hasty')).toBe('closed')
    await worker.json('/trouble/none')
    expect(await worker.json('/increment/patient')).toBe(2)
  })

  test.each([
    ['command', 2],
    ['answer', 4],
  ])(
    'charges nothing for a call whose %s was held up until it had been refused',
    async (trouble, exchanges) => {
      const worker = await open()
      await Promise.all([worker.left('patient'), worker.enter('seats', 'warm')])
      await worker.json(`/trouble/${trouble}`)
      const refusals = await Promise.all([worker.enter('closed'), worker.enter('closed-slots')])
      expect(refusals).toEqual(['store_unavailable', 'store_unavailable'])
      await worker.json('/trouble/none')
      await worker.json(`/finish/${trouble}`)

      await eventually(() => worker.seen('answered')).toBe(2 + exchanges)
      expect([await worker.enter('patient'), await worker.enter('seats')]).toEqual(['ok', 'ok'])
    },
  )
})
