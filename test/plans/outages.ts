// What holds of quotas and lockouts while a shared store fails, or loses its replies.

import { lockout, quota } from 'hono-spillway'
import { describe, expect, test } from 'vitest'
import { DAY, MINUTE } from '../support/allowances.js'
import { at, times } from './support.js'

const key = 'acme'
const START = at('2027-01-20T00:00')

export function outages(fleet) {
  function plans(onFailure, options = {}, startMs = START) {
    const made = fleet(startMs, onFailure)
    const lost = []
    const given = {
      period: 'month',
      limit: () => 1000,
      onLostSettlement: (each) => lost.push(each),
      ...options,
    }
    const [gate, other] = made.gates(quota, given)
    const used = async (periodsAgo) => (await other.usage(key, { periodsAgo })).used
    return { ...made, gate, other, lost, used }
  }

  describe('in an outage', () => {
    test.each([1000, () => 1000])(
      'usage and grant reject, and peek says that it guesses (%s)',
      async (limit) => {
        const { gate, faults } = plans('local', { limit })
        await gate.enter({ key, cost: 400 })
        expect(await gate.peek(key)).not.toHaveProperty('estimated')
        faults.down = true
        await expect(gate.usage(key)).rejects.toThrow('the store could not be reached')
        await expect(gate.grant(key, 5, { id: 'a' })).rejects.toThrow('the store could not be reached')
        expect(await gate.peek(key)).toMatchObject({ remaining: 1000, estimated: true })
        faults.down = false
        expect(await gate.usage(key)).toMatchObject({ used: 400, granted: 0 })
      },
    )

    test('a settlement is retried until the store is back', async () => {
      const { gate, faults, clock, retrying, used, lost } = plans('local')
      const permit = await gate.enter({ key, cost: 400 })
      faults.down = true
      await permit.settle(17)
      await clock.advance(10_000)
      faults.down = false
      await retrying(used).toBe(17)
      expect(lost).toEqual([])
    })

    test('a quota refuses by default, unless its plan has no limit', async () => {
      const limit = (account) => (account === key ? Infinity : 1000)
      const { gate, faults, retrying, used } = plans(undefined, { limit })
      faults.down = true
      expect((await gate.enter({ key: 'limited' })).reason).toBe('store_unavailable')
      expect((await gate.enter({ key, cost: 7 })).ok).toBe(true)
      faults.down = false
      await retrying(used).toBe(7)
    })

    test.each([28_000, 3 * MINUTE])(
      'each settlement lands once after an outage of %i ms',
      async (outageMs) => {
        const { gate, faults, clock, retrying, used, lost, other } = plans('local', { limit: 1000 })
        const before = await gate.enter({ key, cost: 400, hold: true })
        faults.down = true
        const during = await gate.enter({ key, cost: 400, hold: true })
        await clock.advance(outageMs - 1000)
        await Promise.all([before.settle(17), during.settle(5)])
        await clock.advance(1000)
        faults.down = false
        await retrying(used).toBe(22)
        await retrying(() => clock.timers).toBe(0)
        expect([await other.usage(key), lost]).toMatchObject([{ used: 22, reserved: 0 }, []])
      },
    )

    test('8 seconds at 150 requests a second are billed exactly, in one write', async () => {
      const { gate, faults, clock, retrying, used, lost } = plans('local', { limit: 1e6 })
      faults.down = true
      for (let second = 0; second < 8; second++) {
        await times(150, async (i) => (await gate.enter({ key, cost: 200, hold: true })).settle(i))
        await clock.advance(1000)
      }
      Object.assign(faults, { down: false, calls: 0 })
      await clock.advance(2000)
      expect(faults.calls).toBe(1)
      await retrying(used).toBe(8 * 75 * 149)
      expect(lost).toEqual([])
    })

    test('local keeps each process within the limit, and frees what is settled', async () => {
      const { gate, faults, clock, retrying } = plans('local')
      faults.down = true
      const permit = await gate.enter({ key, cost: 600, hold: true })
      expect(await gate.enter({ key, cost: 600 })).toMatchObject({ cause: 'held' })
      await permit.settle(400)
      expect([(await gate.enter({ key, cost: 600 })).ok, (await gate.enter({ key })).ok]).toEqual([
        true,
        false,
      ])
      faults.down = false
      await retrying(() => clock.timers).toBe(0)
    })

    test("a replica that is cut off loses its hold after leaseMs, at what it had saved, and settles when it's back", async () => {
      const { gate, other, faults, clock, retrying, used } = plans(undefined, { leaseMs: 9000 })
      const permit = await gate.enter({ key, cost: 1000, hold: true })
      permit.spend(20)
      await retrying(used).toBe(20)
      faults.cutOff = 0
      permit.spend(8)
      expect(await other.usage(key)).toMatchObject({ used: 20, reserved: 980 })
      await clock.advance(9000)
      expect(await other.usage(key)).toMatchObject({ used: 20, reserved: 0, remaining: 980 })
      await permit.release()
      faults.cutOff = -1
      await retrying(used).toBe(28)
    })

    test('credits that run out in an outage still pay for the hold that lapsed in it', async () => {
      const { gate, other, faults, clock, retrying } = plans(undefined, { limit: 0, leaseMs: 3000 })
      await gate.grant(key, 1000, { id: 'lasting', expiresAt: Infinity })
      await gate.grant(key, 300, { id: 'trial', expiresAt: START + 5000 })
      const permit = await gate.enter({ key, reserve: 200 })
      faults.down = true
      await permit.settle(100)
      await clock.advance(10_000)
      faults.down = false
      await retrying(() => other.usage(key)).toMatchObject({ used: 100, remaining: 1000 })
    })

    test('a threshold that is crossed while the period ends is reported once', async () => {
      const events = []
      const thresholds = { thresholds: [0.8], onThreshold: (event) => events.push(event) }
      const { gate, other, faults, clock, retrying } = plans('local', thresholds, at('2027-01-31T23:59:59'))
      await gate.enter({ key, cost: 700 })
      faults.down = true
      await Promise.all([gate, other].map((replica) => replica.enter({ key, cost: 100 })))
      await clock.advance(5000)
      faults.down = false
      await retrying(() => clock.timers + Number(events.length === 0)).toBe(0)
      expect(events).toMatchObject([{ threshold: 0.8, usage: { used: 800, fromMs: at('2027-01-01T00:00') } }])
    })

    test('with retryForMs, a settlement that never arrives is reported, and not sent later', async () => {
      const { gate, faults, clock, lost, used } = plans('local', { retryForMs: 25_000 })
      const permit = await gate.enter({ key, cost: 400 })
      faults.down = true
      await permit.settle(17)
      await clock.advance(24_999)
      expect(lost).toEqual([])
      await clock.advance(1)
      faults.down = false
      expect([lost, clock.timers, await used()]).toEqual([
        [{ key, amount: -383, chargedAtMs: START }],
        0,
        400,
      ])
    })

    test.each(['local', 'open'])(
      'what %s admits is added afterwards, to its own period',
      async (onFailure) => {
        const made = plans(onFailure, { keepPeriods: 1 }, at('2027-01-31T23:59:59'))
        const { gate, faults, clock, retrying, used } = made
        faults.down = true
        const permit = await gate.enter({ key, cost: 400 })
        await gate.enter({ key, cost: 5 })
        await permit.settle(17)
        await clock.advance(2000)
        faults.down = false
        await retrying(() => used(1)).toBe(22)
        expect(await used()).toBe(0)
      },
    )

    test('a ledger that a late charge begins keeps its history', async () => {
      const { gate, faults, clock, retrying, used } = plans('open', { period: 'day', keepPeriods: 5 })
      faults.down = true
      await gate.enter({ key, cost: 7 })
      faults.down = false
      await retrying(() => clock.timers).toBe(0)
      await clock.advance(3 * DAY)
      expect(await used(3)).toBe(7)
    })

    test('an attempt that never reports counts as a failure', async () => {
      const { gates, faults, clock } = fleet(START)
      const [gate, other] = gates(lockout, { failures: 5, windowMs: 15 * MINUTE })
      const permit = await gate.enter({ key })
      faults.down = true
      await permit.release('failed')
      expect((await gate.enter({ key })).reason).toBe('store_unavailable')
      expect(await gate.peek(key)).toHaveProperty('estimated', true)
      await expect(gate.reset(key)).rejects.toThrow('the store could not be reached')
      faults.down = false
      await clock.advance(MINUTE)
      expect(await other.peek(key)).toMatchObject({ failures: 1, remaining: 4 })
    })
  })

  describe('when a reply is lost', () => {
    test('a settlement counts once, and its threshold is still reported', async () => {
      const events = []
      const thresholds = { thresholds: [0.5], onThreshold: ({ threshold }) => events.push(threshold) }
      const { gate, faults, retrying, used } = plans('local', thresholds)
      const permit = await gate.enter({ key, cost: 400 })
      faults.lostReplies = 1
      await permit.settle(600)
      await retrying(() => events).toEqual([0.5])
      expect([await used(), faults.lostReplies]).toEqual([600, 0])
    })

    test.each([
      ['closed', false, 0],
      ['local', true, 400],
      ['open', true, 400],
    ])('a charge under %s is kept only if the caller was admitted', async (onFailure, ok, expected) => {
      const { gate, faults, clock, retrying, used, lost } = plans(onFailure)
      faults.lostReplies = 1
      expect((await gate.enter({ key, cost: 400 })).ok).toBe(ok)
      faults.calls = 0
      await retrying(() => clock.timers).toBe(0)
      expect(faults.calls, 'one write, so that no crash can leave it there twice').toBe(1)
      expect([await used(), faults.lostReplies, lost]).toEqual([expected, 0, []])
    })

    test('a store that fails every write for a minute is owed one write for a key', async () => {
      const { gate, faults, clock, retrying, used } = plans('open')
      faults.lostWrites = true
      for (let second = 0; second < 60; second++, await clock.advance(1000))
        await gate.enter({ key, cost: 5 })
      await retrying(() => clock.timers).toBe(1)
      faults.lostWrites = false
      await retrying(() => clock.timers).toBe(0)
      expect(await used()).toBe(300)
    })

    test('a grant rejects, and is not doubled by the next try', async () => {
      const { gate, faults } = plans('local')
      faults.lostReplies = 1
      await expect(gate.grant(key, 500, { id: 'payment' })).rejects.toThrow('the reply was lost')
      await gate.grant(key, 500, { id: 'payment' })
      expect((await gate.usage(key)).granted).toBe(500)
    })
  })
}
