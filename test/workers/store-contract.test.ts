import { Hono } from 'hono'
import { admitAll, createStore, quota } from 'hono-spillway'
import { durableObjectStore } from 'hono-spillway/workers'
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest'
import { manualClock } from '../../src/admission/core/manual-clock.js'
import { rate } from '../../src/admission/rate/rate.js'
import { START_MS, storeContract } from '../stores/contract.js'
import { bundle, startWorkerd } from '../support/workerd.js'

const PATIENT = { timeoutMs: 1e12, onFailure: 'closed' }

let workerd = null

/** Calls made together travel together, and run concurrently in workerd. `ops` has what each asked for. */
function namespaceOn(clock, ops = []) {
  let batch = null
  async function send(calls) {
    await new Promise(setImmediate)
    batch = null
    return workerd.json('/', { method: 'POST', body: JSON.stringify({ nowMs: clock.now(), calls }) })
  }
  const objectNamed = (name) => ({
    async fetch(url, init) {
      const calls = batch?.calls ?? []
      batch ??= { calls, answers: send(calls) }
      const index = calls.push({ name, url, init }) - 1
      const { status, text } = (await batch.answers)[index]
      ops.push(JSON.parse(init.body).op)
      return { status, text: async () => text }
    },
  })
  return { idFromName: (name) => name, get: objectNamed }
}

describe('the Durable Object store', () => {
  beforeAll(async () => {
    const script = await bundle(new URL('./fixtures/contract-worker.ts', import.meta.url))
    const durableObjects = { SPILLWAY: { className: 'TimelessObject', useSQLite: true } }
    workerd = await startWorkerd([{ script, durableObjects }])
  })
  afterAll(() => workerd?.stop())

  // Each test has gates of its own, and a survey would make 64 objects for each.
  storeContract((clock) => {
    const { driver } = durableObjectStore(namespaceOn(clock), { clock })
    return createStore({ ...driver, hasKeys: async () => false }, { ...PATIENT, clock })
  })

  test("a rate and a plan's quota are two calls, for a new customer too", async () => {
    const [clock, ops] = [manualClock(START_MS), []]
    const { driver } = durableObjectStore(namespaceOn(clock, ops), { clock })
    const store = createStore({ ...driver, hasKeys: async () => false }, { ...PATIENT, clock })
    const gates = [
      rate({ name: 'paired', limit: 9, windowMs: 60_000, store }),
      quota({ name: 'plan', limit: async () => 9, period: 'month', store }),
    ]
    const layer = admitAll(gates.map((gate) => ({ gate, key: (c) => c.req.path })))
    const app = new Hono().get('*', layer, (c) => c.text('ok'))
    await app.request('/first')
    for (const customer of ['/first', '/new', '/new']) {
      ops.length = 0
      expect([(await app.request(customer)).status, ops]).toEqual([200, ['decide', 'write']])
    }
  })

  test.each([
    ['no old data, a new key costs one call', false, ['decide']],
    ['old data, every key is looked up', true, ['decide', 'decide']],
  ])('once one isolate has found %s', async (_, hasOldData, expected) => {
    const clock = manualClock(START_MS)
    const ops = []
    const numbers = { name: `surveyed-${hasOldData}`, limit: 10, windowMs: 36_000_000 }
    const open = () => durableObjectStore(namespaceOn(clock, ops), { ...PATIENT, clock })
    const isolate = () => rate({ ...numbers, store: open() })
    if (hasOldData) {
      const charge = { policy: { ...numbers, burst: 10, algorithm: 'gcra' }, key: 'v2.text', cost: 1 }
      await open().driver.budgets.decide(charge, { ...numbers, key: charge.key, remainingMs: 1e12 })
    }
    await isolate().enter({ key: 'first' })
    await clock.advance(60_000)
    await isolate().enter({ key: 'second' })
    const count = (op) => ops.filter((each) => each === op).length
    await vi.waitFor(() => expect([count('hasOldRows'), count('write')]).toEqual([64, 3]), 20_000)

    const later = isolate()
    await later.enter({ key: 'third' })
    ops.length = 0
    await later.enter({ key: 'fourth' })
    expect(ops).toEqual(expected)
  })
})
