// Orders of events that the simulation seldom draws, played out in its world. Each step of the database takes 1 ms.

import { quota } from 'hono-spillway'
import { manualClock } from 'hono-spillway/testing'
import { describe, expect, test, vi } from 'vitest'
import { HOUR } from '../support/allowances.js'
import { deferred } from '../support/deferred.js'
import { FAULTS, Replica, World } from './simulation/world.js'
import { at, times } from './support.js'

const key = 'acme'
const MIDNIGHT = at('2027-01-21T00:00')

function scene(startMs, options = {}) {
  let fault = 0
  const world = new World((below) => (below === FAULTS.length ? fault : 1), startMs)
  const replica = new Replica(world, 'open')
  const [gate, other] = [replica.store, world.directStore()].map((store) =>
    quota({ name: 'tokens', limit: 1000, period: 'day', keepPeriods: 1, ...options, store }),
  )
  /** With `meets`, the call's write meets that fault. */
  async function enter(ticket, meets) {
    fault = FAULTS.indexOf(meets)
    world.faultsPer100 = meets ? 100 : 0
    const entering = gate.enter({ key, ...ticket })
    await world.clock.advance(10)
    world.faultsPer100 = 0
    return entering
  }
  const usedAfter = async (ms) => {
    await world.clock.advance(ms)
    return times(2, async (ago) => (await other.usage(key, { periodsAgo: 1 - ago })).used)
  }
  return { world, replica, gate, other, enter, usedAfter }
}

describe("a replica whose clock is already in the store's next period", () => {
  function ahead() {
    const made = scene(MIDNIGHT - 1000)
    made.replica.skewMs = 2000
    async function enterInOutage(ticket) {
      made.world.isDown = true
      const permit = await made.enter(ticket)
      made.world.isDown = false
      return permit
    }
    return { ...made, enterInOutage }
  }

  test('refunds a charge in the period where the store put it', async () => {
    const { enterInOutage, usedAfter } = ahead()
    const permit = await enterInOutage({ cost: 400 })
    expect(await usedAfter(5000)).toEqual([400, 0])
    void permit.settle(17)
    expect(await usedAfter(5000)).toEqual([17, 0])
  })

  test('does not send later charges after it', async () => {
    const { enterInOutage, usedAfter } = ahead()
    const permit = await enterInOutage({ reserve: 400 })
    await usedAfter(5000)
    await enterInOutage({ cost: 5 })
    void permit.settle(17)
    expect(await usedAfter(5000)).toEqual([17, 5])
  })

  test('puts a charge whose reply was lost right in one write, so no crash can leave it there twice', async () => {
    const { world, enter, usedAfter } = ahead()
    await enter({ cost: 400 }, 'reply lost')
    const write = vi.spyOn(world.rows, 'set')
    expect(await usedAfter(5000)).toEqual([400, 0])
    expect(write).toHaveBeenCalledTimes(1)
  })
})

test('a charge that was lost on its way stays in its period when the anchor moves', async () => {
  let anchor = 0
  const { other, enter, usedAfter } = scene(MIDNIGHT + 12 * HOUR, { anchor: () => anchor })
  await enter({ cost: 400 }, 'request lost')
  anchor = MIDNIGHT + 11 * HOUR
  await other.enter({ key, cost: 5 })
  expect(await usedAfter(5000)).toEqual([0, 405])
})

test('what is spent while the release is on its way is saved too', async () => {
  const { world, enter, usedAfter } = scene(MIDNIGHT)
  const permit = await enter({ reserve: 400 })
  void permit.release()
  await world.clock.advance(1)
  permit.spend(5)
  expect(await usedAfter(5000)).toEqual([0, 5])
})

test("a charge whose reply was lost counts once, while an earlier call's answer is still on its way", async () => {
  const { gate, enter, usedAfter } = scene(MIDNIGHT)
  const arrival = deferred()
  const add = (item, run) => run([item]).then(([answer]) => arrival.promise.then(() => answer))
  const slow = gate.enter({ key, cost: 5, batch: { add } })
  await usedAfter(100)
  await enter({ cost: 400 }, 'reply lost')
  expect(await usedAfter(5000)).toEqual([0, 405])
  arrival.resolve()
  await slow
  expect(await usedAfter(5000)).toEqual([0, 405])
})

test('a call that spends during every write loses nothing, however long after retryForMs', async () => {
  const onLostSettlement = vi.fn()
  const { world, enter, usedAfter } = scene(MIDNIGHT, { retryForMs: 300, onLostSettlement })
  const permit = await enter({ cost: 1 })
  for (let ms = 0; ms < 900; ms++, await world.clock.advance(1)) permit.spend(1)
  expect(await usedAfter(5000)).toEqual([0, 900])
  expect(onLostSettlement).not.toHaveBeenCalled()
})

describe('a call that runs across a reset', () => {
  test.each([
    [60, 10],
    [20, 0],
  ])('having saved 50 before it and 30 after, and settled at %i, pays %i', async (settled, due) => {
    const { other, enter, usedAfter } = scene(MIDNIGHT, { leaseMs: 3000 })
    const permit = await enter({ reserve: 400 })
    permit.spend(50)
    expect(await usedAfter(2000)).toEqual([0, 50])
    await other.reset(key)
    await other.enter({ key, cost: 100 })
    permit.spend(30)
    expect(await usedAfter(2000)).toEqual([0, 130])
    void permit.settle(settled)
    expect(await usedAfter(2000)).toEqual([0, 100 + due])
  })

  test('does not keep a later call, admitted in an outage, from its refund', async () => {
    const { world, other, enter, usedAfter } = scene(MIDNIGHT)
    await enter({ reserve: 100 })
    await other.reset(key)
    world.isDown = true
    const permit = await enter({ cost: 400 })
    world.isDown = false
    expect(await usedAfter(5000)).toEqual([0, 400])
    void permit.settle(17)
    expect(await usedAfter(5000)).toEqual([0, 17])
  })
})

test('thousands of overlapping holds that spend fractions leave nothing held', async () => {
  const gate = quota({ limit: 1e6, period: 'day', clock: manualClock(MIDNIGHT) })
  let earlier = gate.enter({ key, reserve: 4000 })
  for (let call = 0; call < 3000; call++) {
    const later = gate.enter({ key, reserve: 4000 })
    earlier.spend(0.1 + (call % 7) * 0.013)
    later.spend(0.7)
    earlier.settle(1)
    earlier = later
  }
  earlier.settle(1)
  expect(await gate.usage(key)).toMatchObject({ used: 3001, reserved: 0, remaining: 996_999 })
})
