// What looking for old data costs a store that has none.

import { createStore, hashKey, rate, slots } from 'hono-spillway'
import { manualClock } from 'hono-spillway/testing'
import { expect, test, vi } from 'vitest'
import { times } from '../../plans/support.js'
import { DAY, HOUR, MINUTE } from '../../support/allowances.js'
import { bundle } from '../../support/workerd.js'
import { mapDriver, transactionalDriver } from '../map-driver.js'

function setUp(members) {
  const clock = manualClock()
  const driver = { ...mapDriver(clock.now), ...members }
  const update = vi.spyOn(driver, 'update')
  const store = () => createStore(driver, { clock })
  const replica = () => rate({ name: 'api', limit: 1e6, windowMs: MINUTE, store: store() })
  async function callsFor(gate, keyOf, count = 100) {
    update.mockClear()
    for (let call = 0; call < count; call++, await clock.advance(1000)) await gate.enter({ key: keyOf(call) })
    return update.mock.calls.length
  }
  return { clock, store, replica, callsFor }
}

test('a driver with hasKeys is asked less and less often, and no key is looked up', async () => {
  const hasKeys = vi.fn(async () => false)
  const { replica, callsFor } = setUp({ hasKeys })
  expect([await callsFor(replica(), String), hasKeys.mock.calls.length]).toEqual([100, 7])
})

test('without hasKeys a key is looked up less and less often, and after a day no budget is', async () => {
  const { clock, replica, callsFor } = setUp()
  expect(await callsFor(replica(), () => 'same')).toBe(100 + 7 + 1)
  await clock.advance(DAY + HOUR)
  const later = replica()
  await later.enter()
  expect(await callsFor(later, String)).toBe(100)
})

test('nor is one if hasKeys can never tell', async () => {
  const { clock, replica, callsFor } = setUp({ hasKeys: async () => undefined })
  const gate = replica()
  await callsFor(gate, String, 700)
  await clock.advance(DAY + HOUR)
  expect(await callsFor(gate, (call) => `new ${call}`)).toBe(100)
})

test('after a day no block is looked for', async () => {
  const { clock, store, callsFor } = setUp()
  const gate = rate({ name: 'api', limit: 1, windowMs: MINUTE, blockMs: HOUR, store: store() })
  await gate.enter()
  await clock.advance(DAY + 2 * HOUR)
  expect(await callsFor(gate, String)).toBe(200)
})

test('after a day no lease is looked for, where hasKeys cannot see into the pool', async () => {
  const { clock, store, callsFor } = setUp({ hasKeys: async () => false })
  const gate = slots({ name: 'streams', maxPerKey: 1, leaseMs: 10 * HOUR, store: store() })
  ;(await gate.enter({ key: 'first' })).handOver()
  await clock.advance(2 * DAY)
  expect(await callsFor(gate, String)).toBe(100)
})

test('a burst of new keys that are each looked up is no outage', async () => {
  const clock = manualClock()
  const { updateAll } = transactionalDriver(clock.now)
  const slowly = (...args) => new Promise((done) => clock.after(100, done)).then(() => updateAll(...args))
  const store = createStore({ update: slowly, updateAll: slowly }, { clock, onFailure: 'closed' })
  const gate = rate({ name: 'api', limit: 1, windowMs: HOUR, store })
  const entries = times(640, (key) => gate.enter({ key: `${key}` }))
  for (let step = 0; step < 30; step++) await new Promise(setImmediate).then(() => clock.advance(100))
  expect([(await entries).filter(({ ok }) => ok).length, gate.stats().storeFailures]).toEqual([640, 0])
})

test('calls that wait while a first question takes several trips are no outage', async () => {
  const clock = manualClock()
  async function hasKeys(_, call) {
    for (let trip = 0; trip < 4; trip++, call.restart()) await new Promise((done) => clock.after(200, done))
    return false
  }
  const store = createStore({ ...mapDriver(clock.now), hasKeys }, { clock })
  const gate = rate({ name: 'api', limit: 2, windowMs: HOUR, store })
  const entries = times(5, () => gate.enter())
  for (let step = 0; step < 20; step++) await new Promise(setImmediate).then(() => clock.advance(50))
  expect([(await entries).filter(({ ok }) => ok).length, gate.stats().storeFailures]).toEqual([2, 0])
})

test("a caller who gives another's digest as a key does not reach that one's data", async () => {
  const store = createStore(mapDriver())
  await store.update({ name: 'trial', kind: 'visits', key: 'ada' }, () => ({ value: 1 }))
  const at = { name: 'trial', kind: 'visits', key: `v2.${hashKey('ada')}` }
  expect((await store.update(at, (result) => ({ result }))).result).toBeUndefined()
})

test('a Worker that imports only rateLimit has no code for shared stores or old data', async () => {
  const stdin = { contents: "export { rateLimit } from './src/index.ts'", resolveDir: process.cwd() }
  const files = (await bundle(undefined, { stdin })).match(/(?<=^\/\/ src\/admission\/stores\/).*/gm)
  expect(files).toContain('memory/memory-tables.ts')
  expect(
    files.filter((file) =>
      /migration|failover|updates|shared|executor|batcher|digest|leases|cache/.test(file),
    ),
  ).toEqual([])
})
