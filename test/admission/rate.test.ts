import { memoryStore, rate } from 'hono-spillway'
import { manualClock } from 'hono-spillway/testing'
import { afterEach, describe, expect, test, vi } from 'vitest'

const REAL_EPOCH_MS = 1_798_171_200_123

function setUp(options, epochMs = 0) {
  const clock = manualClock(epochMs)
  const gate = rate({ ...options, clock })
  const passes = (calls, ticket) =>
    Array.from({ length: calls }, () => gate.enter(ticket)).filter((e) => e.ok).length
  async function at(times) {
    const results = []
    for (const time of times) {
      await clock.advance(epochMs + time - clock.now())
      results.push(gate.enter().ok)
    }
    return results
  }
  return { clock, gate, passes, at }
}

afterEach(() => vi.restoreAllMocks())

describe('gcra', () => {
  test('the call after the burst waits exactly one interval', async () => {
    const { gate, passes, at } = setUp({ limit: 2, windowMs: 1000 })
    expect(passes(2)).toBe(2)
    expect(gate.enter()).toMatchObject({ ok: false, reason: 'rate_limited', retryAfterMs: 500 })
    expect(await at([499, 500])).toEqual([false, true])
  })

  test('tokens come back at the rate, up to the burst', async () => {
    const { at } = setUp({ limit: 1, windowMs: 1000, burst: 3 })
    expect(await at([100, 200, 300, 400, 2500, 2600, 2700])).toEqual([
      true,
      true,
      true,
      false,
      true,
      true,
      false,
    ])
  })

  test('a steady flood gets the burst plus rate x time', async () => {
    const { at } = setUp({ limit: 5, windowMs: 1000 })
    const results = await at(Array.from({ length: 1000 }, (_, i) => i * 10))
    expect(results.filter(Boolean)).toHaveLength(54)
    expect(await at([10_000])).toEqual([true])
  })

  test('idle time saves up no more than the burst', async () => {
    const { clock, passes } = setUp({ limit: 1, windowMs: 1000, burst: 3 })
    passes(1)
    await clock.advance(3_600_000)
    expect(passes(10)).toBe(3)
  })

  test('twelve calls exceed a burst of ten at once, but not over two seconds', async () => {
    const policy = { limit: 5, windowMs: 1000, burst: 10 }
    expect(setUp(policy).passes(12)).toBe(10)
    expect(await setUp(policy).at(Array.from({ length: 12 }, (_, i) => (i * 2000) / 11))).not.toContain(false)
  })

  test('exactly n a second pass at once, for every n, at a real epoch time', () => {
    for (let n = 1; n <= 100; n++)
      expect(setUp({ limit: n, windowMs: 1000 }, REAL_EPOCH_MS).passes(n + 5)).toBe(n)
  })

  test('one in 30 days, and one in a year, are not rounded away', async () => {
    expect(await setUp({ limit: 1, windowMs: 30 * 86_400_000 }).at([0, 30, 60])).toEqual([true, false, false])
    const year = 365 * 86_400_000
    expect(await setUp({ limit: 1, windowMs: year }, REAL_EPOCH_MS).at([0, year - 1, year])).toEqual([
      true,
      false,
      true,
    ])
  })

  test('millions a second are exact', async () => {
    const { clock, gate } = setUp({ limit: 7_000_003, windowMs: 1000 }, REAL_EPOCH_MS)
    expect(gate.enter({ cost: 7_000_003 }).ok).toBe(true)
    await clock.advance(1)
    expect(gate.enter({ cost: 7001 }).ok).toBe(false)
    expect(gate.enter({ cost: 7000 }).ok).toBe(true)
  })

  test('overlapping reservations get back all that time has not', async () => {
    const { clock, gate } = setUp({ limit: 100_000, windowMs: 60_000 })
    const permits = Array.from({ length: 20 }, () => gate.enter({ cost: 4000 }))
    await clock.advance(3000)
    for (const permit of permits) permit.settle(100)
    // The 5,000 that time gave back were the first reservation and a quarter of the second.
    expect(gate.peek().remaining).toBe(100_000 - 75_000 + 3000 + 18 * 3900)
  })

  test('a burst of many windows can still be refunded after some have passed', async () => {
    const { clock, gate } = setUp({ limit: 10, windowMs: 1000, burst: 1000 })
    const permit = gate.enter({ cost: 800 })
    await clock.advance(3000)
    gate.enter()
    permit.settle(0)
    expect(gate.peek().remaining).toBe(999)
  })

  test('the budget says what is left and when it is full again', () => {
    const { gate } = setUp({ limit: 10, windowMs: 10_000 })
    expect(gate.enter({ cost: 3 }).budget).toEqual({
      limit: 10,
      windowMs: 10_000,
      remaining: 7,
      resetMs: 3000,
    })
  })
})

describe('windows', () => {
  test.each([
    ['gcra', 60],
    ['fixed-window', 120],
    ['sliding-log', 60],
    ['sliding-counter', 60],
  ])('two bursts across a window edge: %s passes %i', async (algorithm, expected) => {
    const { clock, passes } = setUp({ limit: 60, windowMs: 60_000, algorithm }, 59_900)
    const before = passes(60)
    await clock.advance(200)
    expect(before + passes(60)).toBe(expected)
  })

  test('the sliding counter weighs the last window by its overlap', async () => {
    const { clock, gate, passes } = setUp({ limit: 100, windowMs: 60_000, algorithm: 'sliding-counter' })
    passes(80)
    await clock.advance(75_000)
    expect(passes(30)).toBe(30)
    expect(gate.peek().remaining).toBe(10)
    expect(passes(11)).toBe(10)
  })

  test('a log entry exactly one window old has expired', async () => {
    const { at } = setUp({ limit: 1, windowMs: 1000, algorithm: 'sliding-log' })
    expect(await at([250, 1249, 1250])).toEqual([true, false, true])
  })
})

describe.each(['gcra', 'fixed-window', 'sliding-log', 'sliding-counter'])('%s', (algorithm) => {
  const hundred = { limit: 100, windowMs: 60_000, algorithm }

  test('a refusal is not charged', () => {
    const { gate } = setUp(hundred)
    expect([80, 50, 10].map((cost) => gate.enter({ cost }).ok)).toEqual([true, false, true])
    expect(gate.stats()).toMatchObject({ admitted: 2, refused: { rate_limited: 1 }, active: 0, keys: 1 })
  })

  test('a cost that can never fit says so, and gives no retry time', () => {
    const { gate } = setUp(hundred)
    for (const cost of [101, Infinity]) {
      const entry = gate.enter({ cost })
      expect(entry).toMatchObject({ ok: false, never: true, budget: { remaining: 100 } })
      expect(entry.retryAfterMs).toBeUndefined()
    }
  })

  test('peek and cost 0 only look, and reset forgets one key', () => {
    const { gate } = setUp(hundred)
    expect(gate.enter({ key: 'a', cost: 0 }).ok).toBe(true)
    expect(gate.stats().keys).toBe(0)
    gate.enter({ key: 'a', cost: 100 })
    gate.enter({ key: 'b', cost: 1 })
    expect(gate.enter({ key: 'a', cost: 0 }).ok).toBe(true)
    expect(gate.peek('a').remaining).toBe(0)
    gate.reset('a')
    expect([gate.peek('a').remaining, gate.peek('b').remaining]).toEqual([100, 99])
  })

  test('releasing gives nothing back', () => {
    const { gate } = setUp(hundred)
    gate.enter({ cost: 40 }).release()
    expect(gate.peek().remaining).toBe(60)
  })

  test('fractional costs add up exactly', () => {
    expect(setUp({ ...hundred, limit: 3 }).passes(40, { cost: 0.1 })).toBe(30)
  })

  test.each([-1, Number.NaN, '2', null, {}])('a cost of %o throws and changes nothing', (cost) => {
    const { gate } = setUp({ ...hundred, name: 'api' })
    expect(() => gate.enter({ cost })).toThrow(/"api": cost is .*; it must be a number from 0 up/)
    expect(gate.peek().remaining).toBe(100)
  })

  test('a limit of 0 refuses everything and Infinity admits everything', () => {
    expect(setUp({ ...hundred, limit: 0 }).gate.enter()).toMatchObject({ ok: false, never: true })
    expect(setUp({ ...hundred, limit: Infinity }).passes(1000, { cost: 1e9 })).toBe(1000)
  })

  test('a step of the wall clock changes no decision', () => {
    const gate = rate({ limit: 1, windowMs: 1000 * 86_400_000, algorithm })
    expect(gate.enter().ok).toBe(true)
    vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 5000 * 86_400_000)
    expect(gate.enter().ok).toBe(false)
  })
})

test.each([
  [{ limit: Number.NaN, windowMs: 1 }, /rate: limit is NaN; it must be a whole number/],
  [{ limit: -1, windowMs: 1 }, /limit is -1/],
  [{ limit: '5', windowMs: 1 }, /limit is "5"/],
  [{ limit: 1 }, /windowMs is undefined/],
  [{ limit: 1, windowMs: Infinity }, /windowMs is Infinity/],
  [{ limit: 1, windowMs: 1, algorithm: 'leaky' }, /algorithm is "leaky"; it must be one of "gcra"/],
  [{ limit: 1, windowMs: 1, burst: 5, algorithm: 'fixed-window' }, /burst is 5; it must be left out/],
  [{ limit: 1, windowMs: 1, maxQueue: 5 }, /together with maxWaitMs/],
  [{ limit: 1, windowMs: 1, maxWaitMs: Infinity }, /maxWaitMs is Infinity/],
  [{ limit: 1, windowMs: 1, clock: manualClock(), store: memoryStore() }, /given to the store instead/],
  [{ max: 1, windowMs: 1 }, /no option "max"/],
  [{ limit: 1, windowMs: 1, name: 'a\r\nb' }, /printable ASCII/],
  [{ limit: 1, windowMs: 1, store: {} }, /store is an object; it must be made by/],
  [{ limit: 1, windowMs: 1, store: Object.assign(memoryStore(), { shared: true }) }, /name is undefined/],
])('bad options throw at construction: %#', (options, message) => {
  expect(() => rate(options)).toThrow(message)
})
