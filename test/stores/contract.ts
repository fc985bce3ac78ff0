// What every store promises, told through the gates that use it. One suite, run against each store.

import { randomUUID } from 'node:crypto'
import { beforeEach, describe, expect, test } from 'vitest'
import { manualClock } from '../../src/admission/core/manual-clock.js'
import { quota } from '../../src/admission/quota/quota.js'
import { rate } from '../../src/admission/rate/rate.js'
import { slots } from '../../src/admission/slots/slots.js'
import { digestOf } from '../../src/admission/stores/digest.js'
import { acquire } from '../../src/engine/acquire.js'
import { undo } from '../../src/engine/permits.js'

/** Midnight on Monday 5 January 2026, UTC: the start of every window used here. */
export const START_MS = Date.UTC(2026, 0, 5)
export const ALGORITHMS = ['gcra', 'fixed-window', 'sliding-log', 'sliding-counter']
export const HOSTILE_KEYS = [
  ...['', ' ', 'a', 'A', 'a:b', 'a%3Ab', 'a%003Ab', '{a}', '{a}b', '}{', '{}', 'a\n', 'a\r\nb', 'a\0', '*'],
  ...['\ud800', '\ud801', '\udc00', '\ufffd', '\ud83c\udca1', '\u00e9', 'e\u0301', '__proto__', '"', '\\'],
  ...['x'.repeat(128), 'x'.repeat(129), 'x'.repeat(5000)],
]
const MINUTE = 60_000
const HOUR = 60 * MINUTE

/**
 * `open(clock)` makes, or resolves to, a store whose decisions go by `clock.now()`, and whose own deadline is
 * too long to matter. The clock is also `store.clock`. Gates get new names in each test, so the storage behind
 * the store need not be emptied.
 */
export function storeContract(open) {
  let clock = manualClock(START_MS)
  let store = {}
  let run = ''
  const pending = new Set()

  beforeEach(async () => {
    clock = manualClock(START_MS)
    run = randomUUID().slice(0, 8)
    store = watched(await open(clock))
  })

  /** Notes the operations under way, so that time moves only when none is. */
  function watched(inner) {
    const noted = (method) => {
      return (...args) => {
        const result = method.apply(inner, args)
        if (result?.then) pending.add(result)
        return result
      }
    }
    return new Proxy(inner, {
      get: (_, name) => (typeof inner[name] === 'function' ? noted(inner[name]) : inner[name]),
    })
  }

  async function quiet() {
    do {
      const operations = [...pending]
      pending.clear()
      await Promise.all(operations)
      await clock.advance(0)
    } while (pending.size)
  }

  async function pass(ms, stepMs = ms) {
    await quiet()
    for (let left = ms; left > 0; left -= stepMs) {
      await clock.advance(Math.min(left, stepMs))
      await quiet()
    }
  }

  const placed = ({ name = 'gate', ...options }) => ({ ...options, name: `${run}${name}`, store })
  const rateOf = (options) => rate(placed(options))
  const quotaOf = (options) => quota(placed(options))
  const slotsOf = (options) => slots(placed(options))
  const passes = async (gate, ticket) => (await gate.enter(ticket)).ok
  const left = async (gate, key) => (await gate.peek(key)).remaining
  const admitted = async (gate, calls, ticket) =>
    (await Promise.all(Array.from({ length: calls }, () => passes(gate, ticket)))).filter(Boolean).length

  describe.each([...ALGORITHMS, 'quota'])('%s', (algorithm) => {
    const hourly = (limit, name) =>
      algorithm === 'quota'
        ? quotaOf({ name, limit, period: 'hour' })
        : rateOf({ name, limit, windowMs: HOUR, algorithm })

    test('admits exactly the limit of concurrent calls, for each key', async () => {
      const gate = hourly(20)
      const counts = await Promise.all(['a', 'b'].map((key) => admitted(gate, 70, { key })))
      expect(counts).toEqual([20, 20])
      expect(gate.stats().storeFailures ?? 0).toBe(0)
    })

    test('does not charge a refusal, a look or a cost that can never fit', async () => {
      const gate = hourly(100)
      expect((await gate.enter({ cost: 80 })).budget).toMatchObject({ limit: 100, remaining: 20 })
      expect(await gate.enter({ cost: 50 })).toMatchObject({ ok: false, budget: { remaining: 20 } })
      expect(await gate.enter({ cost: 101 })).toMatchObject({ ok: false, never: true })
      expect(await passes(gate, { cost: 0 })).toBe(true)
      expect(await passes(gate, { cost: 10 })).toBe(true)
      expect(await left(gate)).toBe(10)
    })

    test('passes a refused call at retryAfterMs, and not 1 ms earlier', async () => {
      const gate = hourly(7)
      await pass(1234)
      await gate.enter({ cost: 7 })
      const { retryAfterMs } = await gate.enter({ cost: 2 })
      await pass(3)
      expect((await gate.enter({ cost: 2 })).retryAfterMs).toBe(retryAfterMs - 3)
      await pass(retryAfterMs - 4)
      expect(await gate.enter({ cost: 2 })).toMatchObject({ ok: false, retryAfterMs: 1 })
      await pass(1)
      expect(await passes(gate, { cost: 2 })).toBe(true)
    })

    test('is full again at resetMs, and idleness saves up no more', async () => {
      const gate = hourly(3)
      expect(await gate.peek()).toMatchObject({ remaining: 3, resetMs: 0 })
      await pass((await gate.enter({ cost: 2 })).budget.resetMs - 1)
      expect(await gate.peek()).toMatchObject({ resetMs: 1 })
      await pass(1)
      expect(await gate.peek()).toMatchObject({ remaining: 3, resetMs: 0 })
      await pass(5 * HOUR)
      expect(await admitted(gate, 10)).toBe(3)
    })

    test('adds fractional costs exactly', async () => {
      expect(await admitted(hourly(3), 32, { cost: 0.1 })).toBe(30)
    })

    test('gives back what a reservation did not use, to a caller who was just refused', async () => {
      const gate = hourly(1000)
      const permit = await gate.enter({ cost: 400 })
      expect(await passes(gate, { cost: 900 })).toBe(false)
      await permit.settle(50)
      expect(permit.budget.remaining).toBe(950)
      expect(await passes(gate, { cost: 900 })).toBe(true)
    })

    test('gives back nothing that time has already given back', async () => {
      const gate = hourly(100)
      const first = await gate.enter({ cost: 80 })
      await pass(2 * HOUR)
      expect(await passes(gate, { cost: 100 })).toBe(true)
      await first.settle(10)
      expect(await left(gate)).toBe(0)
    })

    test('charges an overrun even though it does not fit', async () => {
      const gate = hourly(100)
      await (await gate.enter({ cost: 10 })).settle(500)
      expect(await passes(gate)).toBe(false)
      await pass(2 * HOUR)
      expect(await passes(gate)).toBe(algorithm !== 'gcra')
    })

    test('resets one key and no other', async () => {
      const gate = hourly(1)
      for (const key of ['a', 'b']) expect(await admitted(gate, 2, { key })).toBe(1)
      await gate.reset('a')
      expect([await passes(gate, { key: 'a' }), await passes(gate, { key: 'b' })]).toEqual([true, false])
    })

    test.each([0, 1])(
      'refunds nothing of a charge made before a reset %i ms ago, and all of one since',
      async (ms) => {
        const gate = hourly(100)
        const permits = []
        for (let round = 0; round < 3; round++) {
          await gate.reset()
          await pass(ms)
          permits.push(await gate.enter({ cost: 60 }))
          await pass(ms)
        }
        for (const permit of permits.slice(0, 2)) await permit.settle(0)
        expect(await left(gate)).toBe(40)
        await permits[2].settle(20)
        expect(await left(gate)).toBe(80)
      },
    )

    test('remembers a reset though what was charged since has been refunded', async () => {
      const gate = hourly(100)
      const old = await gate.enter({ cost: 60 })
      await gate.reset()
      await (await gate.enter({ cost: 10 })).settle(0)
      await gate.enter({ cost: 70 })
      await old.settle(0)
      expect(await left(gate)).toBe(30)
    })

    test('shares a budget between gates of one name only', async () => {
      expect(await admitted(hourly(3, 'browse'), 2)).toBe(2)
      expect(await admitted(hourly(3, 'login'), 5)).toBe(3)
      expect(await admitted(hourly(3, 'browse'), 5)).toBe(1)
    })

    test('counts what was spent under a new plan, at once', async () => {
      expect(await admitted(hourly(2), 3)).toBe(2)
      expect(await admitted(hourly(5), 9)).toBe(3)
      expect(await passes(hourly(2))).toBe(false)
    })
  })

  describe('rates', () => {
    test('gcra refills evenly', async () => {
      const gate = rateOf({ limit: 1, windowMs: 1000, burst: 3 })
      const seen = []
      for (const atMs of [100, 200, 300, 400, 2500, 2600, 2700]) {
        await pass(START_MS + atMs - clock.now())
        seen.push(await passes(gate))
      }
      expect(seen).toEqual([true, true, true, false, true, true, false])
    })

    test.each([
      ['gcra', 60],
      ['fixed-window', 120],
      ['sliding-log', 60],
      ['sliding-counter', 60],
    ])('%s admits %i around the edge of a window of 60', async (algorithm, total) => {
      const gate = rateOf({ limit: 60, windowMs: MINUTE, algorithm })
      await pass(59_900)
      const before = await admitted(gate, 60)
      await pass(200)
      expect(before + (await admitted(gate, 60))).toBe(total)
    })

    test('the sliding counter weighs the last window', async () => {
      const gate = rateOf({ limit: 100, windowMs: MINUTE, algorithm: 'sliding-counter' })
      await gate.enter({ cost: 80 })
      await pass(75_000)
      expect((await gate.enter({ cost: 30 })).budget.remaining).toBe(10)
    })

    test('a caller who moves from 2 an hour to 100 a minute passes at once', async () => {
      const gate = rateOf({ limit: 2, windowMs: HOUR })
      expect(await admitted(gate, 3)).toBe(2)
      expect(await passes(gate, { override: { limit: 100, windowMs: MINUTE } })).toBe(true)
    })

    test("another process can read and reset a key's budget under its own plan", async () => {
      const byPlan = () => rateOf({ limit: Infinity, windowMs: 1 })
      const ticket = { key: 'a', override: { limit: 5, windowMs: HOUR } }
      expect(await admitted(byPlan(), 3, ticket)).toBe(3)
      await quiet()
      expect(await byPlan().peek('a')).toMatchObject({ limit: 5, windowMs: HOUR, remaining: 2 })
      expect(await admitted(byPlan(), 3, ticket)).toBe(2)
      expect(await byPlan().standing('a')).toMatchObject({ limited: true, retryAfterMs: HOUR / 5, limit: 5 })
      expect(await byPlan().standing('b')).toMatchObject({ limited: false })
      await byPlan().reset('a')
      expect(await byPlan().standing('a')).toMatchObject({ limited: false, remaining: 5 })
    })

    test('a reserve costs what was spent, or what is settled afterwards', async () => {
      const gate = rateOf({ limit: 100, windowMs: HOUR })
      const permit = await gate.enter({ reserve: 80 })
      permit.spend(10)
      permit.spend(5)
      expect([permit.reserved, await left(gate)]).toEqual([80, 20])
      await permit.release()
      expect(await left(gate)).toBe(85)
      await permit.settle(7)
      await permit.settle(50)
      expect(await left(gate)).toBe(93)
    })

    test('paced calls start evenly and in order', async () => {
      const gate = rateOf({ limit: 2, windowMs: 1000, maxWaitMs: 5000 })
      const starts = []
      const calls = [0, 1, 2, 3, 4, 5].map(async (call) => {
        if (await passes(gate)) starts.push([call, clock.now() - START_MS])
      })
      await pass(2000, 250)
      await Promise.all(calls)
      expect(starts.map(([, atMs]) => atMs)).toEqual([0, 0, 500, 1000, 1500, 2000])
      // Calls that reach a shared store together may be decided in any order, but each starts once.
      expect(starts.map(([call]) => call).sort()).toEqual([0, 1, 2, 3, 4, 5])
    })

    test('no two keys or names share a budget, whatever they contain', async () => {
      const gate = rateOf({ limit: 1, windowMs: HOUR })
      for (const key of HOSTILE_KEYS) expect(await admitted(gate, 2, { key }), JSON.stringify(key)).toBe(1)
      for (const joint of [':', '}', ' ', '/']) {
        const one = (name, key) => passes(rateOf({ name, limit: 1, windowMs: HOUR }), { key })
        expect([await one(`a${joint}b`, 'c'), await one('a', `b${joint}c`)]).toEqual([true, true])
      }
      expect(gate.stats().storeFailures ?? 0).toBe(0)
    })
  })

  test('a monthly quota is fresh at midnight in its zone', async () => {
    const gate = quotaOf({ limit: 5, period: 'month', timeZone: 'Asia/Tokyo' })
    await pass(Date.parse('2026-01-31T23:59:00+09:00') - START_MS)
    await gate.enter({ cost: 5 })
    expect(await gate.enter()).toMatchObject({ reason: 'quota_exceeded', retryAfterMs: MINUTE })
    await pass(MINUTE)
    expect((await gate.enter()).budget).toMatchObject({ remaining: 4, resetMs: 28 * 24 * HOUR })
  })

  describe('stacked limits', () => {
    async function served(...gatesAndKeys) {
      const held = gatesAndKeys.map(([gate, key]) => ({ gate, ticket: { key } }))
      await acquire(held)
      const isAdmitted = held.every(({ entry }) => entry?.ok)
      if (!isAdmitted) await undo(held, 'refused')
      return isAdmitted
    }

    test('a refusal by one leaves the other uncharged', async () => {
      const pace = rateOf({ name: 'pace', limit: 2, windowMs: 1000 })
      const daily = quotaOf({ name: 'daily', limit: 10, period: 'day' })
      const calls = await Promise.all(Array.from({ length: 10 }, () => served([daily, 'a'], [pace, 'a'])))
      expect(calls.filter(Boolean)).toHaveLength(2)
      expect(await left(daily, 'a')).toBe(8)
    })

    test("one user's flood does not spend the tenant's quota", async () => {
      const tenant = quotaOf({ name: 'tenant', limit: 5, period: 'day' })
      const user = rateOf({ name: 'user', limit: 1, windowMs: MINUTE })
      const flood = Array.from({ length: 20 }, () => served([tenant, 't'], [user, 'loud']))
      expect(await served([tenant, 't'], [user, 'quiet'])).toBe(true)
      expect((await Promise.all(flood)).filter(Boolean)).toHaveLength(1)
      expect(await left(tenant, 't')).toBe(3)
    })
  })

  describe('leases', () => {
    const poolOf = (bounds) => ({ name: run, max: Infinity, maxPerKey: Infinity, leaseMs: MINUTE, ...bounds })
    const lease = (id, key, cost = 1) => ({ id: digestOf('', id), key: key && digestOf('', key), cost })
    const [acquireLease, renewLease, releaseLease] = ['acquire', 'renew', 'release'].map(
      (type) => async (pool, lease) => (await store.run({ type, name: pool.name, pool, lease })).result,
    )

    test('exactly max of concurrent callers hold a slot, and a release frees one', async () => {
      const gate = slotsOf({ max: 5 })
      const held = (await Promise.all(Array.from({ length: 30 }, () => gate.enter()))).filter(({ ok }) => ok)
      expect(held).toHaveLength(5)
      held[0].release()
      await quiet()
      expect(await admitted(gate, 3)).toBe(1)
    })

    test('each key has its share, and costs count against both bounds', async () => {
      const pool = poolOf({ max: 5, maxPerKey: 3 })
      expect(await acquireLease(pool, lease('1', 'a', 2))).toBe('granted')
      expect(await acquireLease(pool, lease('2', 'a', 2))).toBe('key-full')
      expect(await acquireLease(pool, lease('3', undefined, 4))).toBe('full')
      expect(await acquireLease(pool, lease('4', 'b', 3))).toBe('granted')
      expect(await acquireLease(pool, lease('5', 'a'))).toBe('full')
      expect(await acquireLease(pool, lease('6', 'b'))).toBe('key-full')
      await releaseLease(pool, lease('4', 'b', 3))
      expect(await acquireLease(pool, lease('7', 'b', 3))).toBe('granted')
    })

    test('taking or releasing a lease twice counts once, and a look is not kept', async () => {
      const pool = poolOf({ max: 2 })
      for (const id of ['1', '1', '2', '2']) expect(await acquireLease(pool, lease(id))).toBe('granted')
      expect(await acquireLease(pool, lease('look', undefined, 0))).toBe('granted')
      expect(await renewLease(pool, lease('look', undefined, 0))).toBe(false)
      for (const id of ['1', '1', 'unknown']) await releaseLease(pool, lease(id))
      expect(await acquireLease(pool, lease('3'))).toBe('granted')
      expect(await acquireLease(pool, lease('4'))).toBe('full')
    })

    test('a lease ends leaseMs after its last renewal, and cannot be renewed then', async () => {
      const pool = poolOf({ max: 1, maxPerKey: 1 })
      await acquireLease(pool, lease('old', 'a'))
      await pass(MINUTE - 1)
      expect(await renewLease(pool, lease('old', 'a'))).toBe(true)
      await pass(MINUTE - 1)
      expect(await acquireLease(pool, lease('new', 'a'))).toBe('key-full')
      await pass(1)
      expect(await renewLease(pool, lease('old', 'a'))).toBe(false)
      expect(await acquireLease(pool, lease('new', 'a'))).toBe('granted')
      await releaseLease(pool, lease('old', 'a'))
      expect(await acquireLease(pool, lease('other', 'b'))).toBe('full')
    })

    test('a live holder keeps its slot, and one handed over and forgotten comes back', async () => {
      const gate = slotsOf({ max: 2, leaseMs: 3 * MINUTE })
      await gate.enter()
      ;(await gate.enter()).handOver()
      await pass(10 * MINUTE, MINUTE)
      expect(await admitted(gate, 3)).toBe(1)
    })

    test('a waiter gets the slot that another gate of the same name gives up', async () => {
      const holder = await slotsOf({ max: 1 }).enter()
      const waiter = slotsOf({ max: 1, maxWaitMs: 1000 }).enter()
      await pass(100, 50)
      holder.release()
      await pass(100, 50)
      expect((await waiter).ok).toBe(true)
    })

    test("a key's slots can be read and reset, and its earlier permits then free nobody else's", async () => {
      const gate = slotsOf({ max: 4, maxPerKey: 2 })
      const stale = await gate.enter({ key: 'a', cost: 2 })
      await gate.enter({ key: 'b' })
      expect(await gate.standing('a')).toEqual({ limited: true, active: 2, limit: 2, remaining: 0 })
      expect(await gate.peek()).toEqual({ active: 3, limit: 4, remaining: 1 })
      await gate.reset('a')
      expect(await gate.peek('a')).toEqual({ active: 0, limit: 2, remaining: 2 })
      const fresh = await gate.enter({ key: 'a', cost: 2 })
      await stale.release()
      expect([(await gate.peek('a')).active, (await gate.peek()).active]).toEqual([2, 3])
      await fresh.release()
      expect([(await gate.peek('a')).active, (await gate.peek()).active]).toEqual([0, 1])
    })

    test('no two keys have one share, whatever they contain', async () => {
      const gate = slotsOf({ maxPerKey: 1 })
      for (const key of HOSTILE_KEYS) expect(await admitted(gate, 2, { key }), JSON.stringify(key)).toBe(1)
    })
  })
}
