// The failure policy on a manual clock, over a driver that is a memory store with a switch.

import { createStore, memoryStore, rate, StoreError, slots } from 'hono-spillway'
import { manualClock } from 'hono-spillway/testing'
import { expect, onTestFinished, test, vi } from 'vitest'
import { digestOf } from '../../src/admission/stores/digest.js'
import { deferred } from '../support/deferred.js'

const hang = () => new Promise(() => {})
const refuse = () => Promise.reject(new Error('connection refused'))

function setUp(options = {}) {
  const clock = manualClock()
  const behind = memoryStore({ clock })
  const network = { fault: undefined, calls: 0 }
  const carry =
    (type, fieldsOf) =>
    (...args) => {
      network.calls++
      const fields = fieldsOf(...args)
      const run = () => behind.run({ type, name: (fields.policy ?? fields.pool).name, ...fields }).result
      return network.fault ? network.fault(run) : Promise.resolve(run())
    }
  const methods = {
    decide: carry('charge', (charge) => charge),
    settle: carry('settle', ({ policy, key }, receipt, actualCost) => ({ policy, key, receipt, actualCost })),
    reset: carry('reset', ({ policy, key }) => ({ policy, key })),
  }
  for (const type of ['acquire', 'renew', 'release'])
    methods[type] = carry(type, (pool, lease) => ({ pool, lease }))
  const states = []
  const store = createStore(
    { name: 'testStore', update: refuse, hasKeys: async () => false, budgets: methods, leases: methods },
    {
      clock,
      onStatus: ({ state }) => states.push(state),
      ...options,
    },
  )
  const gate = rate({ name: 'api', limit: 2, windowMs: 3_600_000, store })
  const streams = slots({ name: 'streams', max: 1, store })
  const isFree = () => slots({ name: 'streams', max: 1, store: behind }).enter().ok
  return { clock, network, states, store, behind, gate, streams, isFree }
}

function silenced(method) {
  const spy = vi.spyOn(console, method).mockImplementation(() => {})
  onTestFinished(() => spy.mockRestore())
  return spy
}

test('a driver that hangs is given timeoutMs and one more turn; no timer outlasts an answer', async () => {
  const { clock, network, gate } = setUp()
  await gate.enter()
  expect(clock.timers).toBe(0)
  network.fault = hang
  const answered = vi.fn()
  gate.enter().then(answered)
  await clock.advance(250)
  expect(answered).not.toHaveBeenCalled()
  await clock.advance(1)
  expect(answered).toHaveBeenCalledOnce()
  expect(clock.timers).toBe(0)
})

test('by default rates go local and slots closed, each counted against its own gate', async () => {
  const { network, gate, streams } = setUp()
  network.fault = () => {
    throw new Error('thrown, not rejected')
  }
  const first = await gate.enter()
  expect([first.ok, gate.enter().ok, gate.enter().ok]).toEqual([true, true, false])
  await first.settle(0)
  expect(gate.enter().ok).toBe(true)
  expect(streams.enter().reason).toBe('store_unavailable')
  expect([gate.stats().storeFailures, streams.stats().storeFailures]).toEqual([4, 1])
})

test('during an outage, one call in half a second is a probe, and the outage is reported once', async () => {
  const { clock, network, states, gate } = setUp()
  network.fault = refuse
  for (let ms = 0; ms < 2000; ms += 10, await clock.advance(10)) await gate.enter()
  expect(network.calls).toBe(4)
  network.fault = undefined
  expect((await gate.enter()).budget.remaining).toBe(1)
  await gate.enter()
  expect(states).toEqual(['away', 'back'])
})

test('a probe that hangs does not stop the next', async () => {
  const { clock, network, states, gate } = setUp()
  network.fault = refuse
  await gate.enter()
  await clock.advance(500)
  network.fault = hang
  gate.enter()
  network.fault = undefined
  await clock.advance(751)
  await gate.enter()
  expect(states).toEqual(['away', 'back'])
})

test('a fault in one key is no outage', async () => {
  const { network, states, gate } = setUp({ onFailure: 'closed' })
  network.fault = () => Promise.reject(new StoreError('not ours', 'key'))
  for (const key of ['a', 'b']) expect((await gate.enter({ key })).reason).toBe('store_unavailable')
  network.fault = undefined
  expect((await gate.enter()).ok).toBe(true)
  expect(states).toEqual(['bad-key'])
})

test('a grant that arrives after its caller was refused is given back', async () => {
  const { clock, network, streams, isFree } = setUp()
  const reply = deferred()
  network.fault = (run) => Promise.resolve(run()).then((grant) => reply.promise.then(() => grant))
  const entry = streams.enter()
  await clock.advance(251)
  expect([(await entry).ok, isFree()]).toEqual([false, false])
  reply.resolve()
  await clock.advance(0)
  expect(isFree()).toBe(true)
})

test('a slot released just after a blip is freed at once, not when its lease ends', async () => {
  const { network, gate, streams, isFree } = setUp()
  const permit = await streams.enter()
  network.fault = refuse
  await gate.enter()
  network.fault = undefined
  permit.release()
  expect(isFree()).toBe(true)
})

test.each([
  ['local', false],
  ['open', true],
])('a slot granted by %s moves to the store once it is back', async (onFailure, second) => {
  const { clock, network, streams, isFree } = setUp({ onFailure })
  network.fault = refuse
  expect([(await streams.enter()).ok, streams.enter().ok]).toEqual([true, second])
  network.fault = undefined
  await clock.advance(20_000)
  expect(isFree()).toBe(false)
})

test('without a hook an outage is one warning', async () => {
  const warn = silenced('warn')
  const { clock, network, gate } = setUp({ onStatus: undefined })
  network.fault = refuse
  for (let probe = 0; probe < 3; probe++, await clock.advance(500)) await gate.enter()
  expect(warn.mock.calls).toEqual([
    [expect.stringContaining('testStore: the store is unavailable (connection refused)')],
  ])
})

test('a hook that fails reaches no request', async () => {
  const error = silenced('error')
  const { network, gate } = setUp({ onStatus: refuse })
  network.fault = refuse
  expect((await gate.enter()).ok).toBe(true)
  await vi.waitFor(() => expect(error).toHaveBeenCalledOnce())
})

test('a settlement that does not reach the store is logged, and is not made in memory', async () => {
  const error = silenced('error')
  const { network, gate } = setUp()
  const permit = await gate.enter()
  network.fault = refuse
  await gate.enter({ cost: 2 })
  await permit.settle(0)
  expect(error.mock.calls).toEqual([['gate "api": the store did not confirm a settlement of -1']])
  expect([gate.enter().ok, gate.stats().storeAvailable]).toEqual([false, false])
})

test('a charge whose answer arrives after its caller was refused is given back', async () => {
  const { clock, network, behind, gate } = setUp({ onFailure: 'closed' })
  const left = () =>
    rate({ name: 'api', limit: 2, windowMs: 3_600_000, store: behind }).peek(digestOf('api')).resetMs
  network.fault = (run) => Promise.resolve(run()).then((answer) => reply.promise.then(() => answer))
  const reply = deferred()
  const entry = gate.enter()
  await clock.advance(251)
  expect([(await entry).reason, left() > 0]).toEqual(['store_unavailable', true])
  reply.resolve()
  await clock.advance(0)
  expect(left()).toBe(0)
})

test('releases that were lost are sent again with no traffic, one at a time until the store is back', async () => {
  const { clock, network, store, behind } = setUp()
  const five = (store) => slots({ name: 'five', max: 5, store })
  const permits = await Promise.all([1, 2, 3, 4, 5].map(() => five(store).enter()))
  network.fault = refuse
  for (const permit of permits) permit.release()
  await clock.advance(2000)
  expect([network.calls, store.stats('five').storeFailures]).toEqual([5 + 5 + 10, 5])
  network.fault = undefined
  await clock.advance(200)
  expect(five(behind).enter({ cost: 5 }).ok).toBe(true)
})

test('a slot granted in memory stays taken while its lost grant is released again', async () => {
  const { clock, network, streams } = setUp({ onFailure: 'local' })
  network.fault = refuse
  const admitted = []
  for (let call = 0; call < 3; call++, await clock.advance(600)) admitted.push((await streams.enter()).ok)
  expect(admitted).toEqual([true, false, false])
})

test('a lost release that waits in a backlog is not sent again meanwhile', async () => {
  const { clock, network, store } = setUp()
  const ten = slots({ name: 'ten', max: 10, store })
  const permits = await Promise.all(Array.from({ length: 10 }, () => ten.enter()))
  network.fault = refuse
  await Promise.all(permits.map((permit) => permit.release()))
  Object.assign(network, { fault: slowly(clock), calls: 0 })
  await clock.advance(3000)
  expect(network.calls).toBe(10)
})

test('a lost release is given up once its lease has ended', async () => {
  const { clock, network, streams } = setUp()
  const permit = await streams.enter()
  network.fault = refuse
  permit.release()
  await clock.advance(30_200)
  expect(clock.timers).toBe(0)
})

test('a grant whose reply never comes is given back', async () => {
  const { clock, network, streams, isFree } = setUp()
  network.fault = (run) => run() && hang()
  streams.enter()
  network.fault = undefined
  await clock.advance(250)
  expect(isFree()).toBe(false)
  await clock.advance(201)
  expect(isFree()).toBe(true)
})

/** Answers one call every 100 ms, in order. */
function slowly(clock) {
  let last = Promise.resolve()
  return (run) => (last = last.then(() => new Promise((resolve) => clock.after(100, resolve))).then(run))
}

test('our own backlog is no outage: calls wait while it moves, and are refused after 20 timeouts', async () => {
  const { clock, network, states, gate } = setUp({ onFailure: 'open' })
  network.fault = slowly(clock)
  const reasons = Promise.all(Array.from({ length: 60 }, async () => (await gate.enter()).reason))
  await clock.advance(5001)
  expect(await reasons).toEqual([
    undefined,
    undefined,
    ...Array(48).fill('rate_limited'),
    ...Array(10).fill('store_unavailable'),
  ])
  expect(states).toEqual([])
})

test('a call that hangs is not kept waiting by the answers to later ones', async () => {
  const { clock, network, gate } = setUp({ onFailure: 'closed' })
  await gate.enter({ cost: 0 })
  network.fault = hang
  const answered = vi.fn()
  gate.enter().then(answered)
  network.fault = slowly(clock)
  for (let call = 0; call < 10; call++) gate.enter()
  await clock.advance(251)
  expect(answered).toHaveBeenCalledWith(expect.objectContaining({ reason: 'store_unavailable' }))
})
