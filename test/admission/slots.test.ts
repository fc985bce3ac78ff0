import { getEventListeners } from 'node:events'
import fc from 'fast-check'
import { memoryStore, slots } from 'hono-spillway'
import { manualClock } from 'hono-spillway/testing'
import { expect, test } from 'vitest'

function setUp(options) {
  const clock = manualClock()
  return { clock, gate: slots({ name: 'cpu', ...options, clock }) }
}

test('it answers at once up to its bound, and a permit comes back only once', () => {
  const { gate } = setUp({ max: 2, reason: 'server_full', detail: 'No room.' })
  const [first] = [gate.enter(), gate.enter()]
  expect(gate.enter()).toMatchObject({ ok: false, gate: 'cpu', reason: 'server_full', detail: 'No room.' })
  first.release()
  first.release()
  expect([gate.enter().ok, gate.enter().ok]).toEqual([true, false])
  expect(gate.stats()).toMatchObject({
    admitted: 3,
    active: 2,
    peak: 2,
    limit: 2,
    refused: { server_full: 2 },
  })
})

test('one key cannot take them all', () => {
  const { gate } = setUp({ max: 3, maxPerKey: 2 })
  expect([...'aaabb'].map((key) => gate.enter({ key }).reason)).toEqual([
    undefined,
    undefined,
    'too_many_concurrent',
    undefined,
    'server_busy',
  ])
})

test('`using` releases a permit and tolerates a refusal', () => {
  const { gate } = setUp({ max: 1 })
  {
    using first = gate.enter()
    using second = gate.enter()
    expect([first.ok, second.ok, gate.stats().active]).toEqual([true, false, 1])
  }
  expect(gate.stats().active).toBe(0)
})

test('waiters are served first come first served, even a dear one before a cheap one', async () => {
  const { clock, gate } = setUp({ max: 2, maxWaitMs: 100 })
  const order = []
  const held = gate.enter()
  for (const [label, cost] of [
    ['dear', 2],
    ['cheap', 1],
    ['last', 1],
  ]) {
    gate.enter({ cost }).then((entry) => order.push(label) && entry.release())
  }
  held.release()
  await clock.advance(0)
  expect(order).toEqual(['dear', 'cheap', 'last'])
})

test('a wait is bounded in time and in length', async () => {
  const { clock, gate } = setUp({ max: 1, maxWaitMs: 250, maxQueue: 1 })
  gate.enter()
  const waiting = gate.enter()
  expect(gate.enter().reason).toBe('server_busy')
  await clock.advance(249)
  expect(gate.stats().waiting).toBe(1)
  await clock.advance(1)
  expect((await waiting).reason).toBe('server_busy')
  expect(gate.stats()).toMatchObject({ waiting: 0, timeouts: 1, refused: { server_busy: 2 } })
})

test("an aborted waiter rejects with the signal's reason and leaves no trace", async () => {
  const { clock, gate } = setUp({ max: 1, maxWaitMs: 250 })
  const controller = new AbortController()
  const held = gate.enter()
  const waiting = gate.enter({ signal: controller.signal })
  controller.abort('left')
  await expect(waiting).rejects.toBe('left')
  await expect(gate.enter({ signal: controller.signal })).rejects.toBe('left')
  held.release()
  expect(gate.stats()).toMatchObject({ active: 0, waiting: 0, admitted: 1 })
  expect([clock.timers, getEventListeners(controller.signal, 'abort').length]).toEqual([0, 0])
})

test('a waiter held back by its own share neither blocks others nor keeps them out of the queue', async () => {
  const { gate } = setUp({ max: 2, maxPerKey: 1, maxWaitMs: 250, maxQueue: 1 })
  gate.enter({ key: 'greedy' })
  const greedy = gate.enter({ key: 'greedy' })
  const second = gate.enter({ key: 'second' })
  expect(second.ok).toBe(true)
  const third = gate.enter({ key: 'third' })
  expect((await greedy).reason).toBe('too_many_concurrent')
  second.release()
  expect((await third).ok).toBe(true)
})

test('0 refuses everything without a wait, and Infinity admits everything', () => {
  expect(setUp({ max: 0, maxWaitMs: 10 }).gate.enter()).toMatchObject({ ok: false, never: true })
  expect(setUp({ max: 2 }).gate.enter({ cost: 3 })).toMatchObject({ ok: false, never: true })
  const { gate } = setUp({ max: Infinity })
  expect(Array.from({ length: 1000 }, () => gate.enter().ok)).not.toContain(false)
  for (const max of [Number.NaN, -1, 1.5, undefined])
    expect(() => slots({ max })).toThrow(`slots: max is ${max}`)
})

test('with a store, a newcomer of another key does not pass a waiter', async () => {
  const clock = manualClock()
  const gate = slots({ max: 1, maxPerKey: 1, maxWaitMs: 500, store: memoryStore({ clock }) })
  const held = gate.enter({ key: 'a' })
  const waiting = gate.enter({ key: 'b' })
  held.release()
  const newcomer = gate.enter({ key: 'c' })
  await clock.advance(500)
  expect([(await waiting).ok, (await newcomer).ok]).toEqual([true, false])
})

const steps = fc.array(
  fc.oneof(
    {
      weight: 3,
      arbitrary: fc.record({ enter: fc.constantFrom(...'abc'), cost: fc.integer({ min: 1, max: 2 }) }),
    },
    { weight: 2, arbitrary: fc.record({ release: fc.nat() }) },
    fc.record({ abort: fc.nat() }),
    fc.record({ advanceMs: fc.nat(80) }),
  ),
  { maxLength: 60, size: 'max' },
)
const bounds = fc.record({
  max: fc.integer({ min: 1, max: 5 }),
  maxPerKey: fc.integer({ min: 1, max: 4 }),
  maxQueue: fc.nat(6),
})

test.each(['in memory', 'as leases'])(
  '%s, it never exceeds a bound and always returns to zero',
  async (kind) => {
    const property = fc.asyncProperty(bounds, steps, async (options, script) => {
      const clock = manualClock()
      const store = kind === 'as leases' ? memoryStore({ clock }) : undefined
      const gate = slots({ ...options, maxWaitMs: 100, clock, store })
      const calls = []
      const held = (key) =>
        calls.reduce((sum, call) => sum + (call.holds && (key ?? call.key) === call.key ? call.cost : 0), 0)
      const release = (call) => {
        call?.entry?.release?.()
        if (call?.entry) call.holds = false
      }
      for (const step of script) {
        if (step.enter) {
          const call = { key: step.enter, cost: step.cost, controller: new AbortController() }
          const entering = gate.enter({ key: call.key, cost: call.cost, signal: call.controller.signal })
          call.ended = Promise.resolve(entering).then(
            (entry) => Object.assign(call, { entry, holds: entry.ok }),
            () => {},
          )
          calls.push(call)
        }
        if ('release' in step) release(calls[step.release % calls.length])
        if ('abort' in step) calls[step.abort % calls.length]?.controller.abort()
        await clock.advance(step.advanceMs ?? 0)
        expect(held()).toBeLessThanOrEqual(options.max)
        expect(Math.max(...[...'abc'].map(held))).toBeLessThanOrEqual(options.maxPerKey)
        expect(gate.stats().active).toBe(held())
        expect(gate.stats().waiting).toBeLessThanOrEqual(options.maxQueue)
      }
      await clock.advance(100)
      await Promise.all(calls.map((call) => call.ended))
      calls.forEach(release)
      expect(gate.stats()).toMatchObject({ active: 0, waiting: 0 })
      expect(clock.timers).toBe(0)
      expect(calls.flatMap(({ controller }) => getEventListeners(controller.signal, 'abort'))).toEqual([])
      expect(gate.enter({ key: 'a', cost: Math.min(options.max, options.maxPerKey) }).ok).toBe(true)
    })
    await fc.assert(property, { seed: 3, numRuns: 100 })
  },
)
