// Each route has a limit of its own, and cannot know which others share its dependency.

import { describe, expect, test } from 'vitest'
import { simulate } from './simulation.js'
import { stream } from './workloads.js'

const routes = (count, each) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`route-${index}`, each]))

describe('routes that share a pool', () => {
  test.each([
    [4, 5],
    [4, 2],
    [10, 2],
  ])('%i of them at %i times its capacity keep it full, with a short queue', async (count, load) => {
    for (const seed of [1, 2, 3, 4, 5]) {
      const report = await simulate((machine) => routes(count, stream(machine, 'a pool', load / count)), {
        durationMs: 8000,
        seed,
      })
      expect(report('', 4000).goodput).toBeGreaterThan(450)
      expect(report('', 4000).p99Ms).toBeLessThan(140)
    }
  })

  test("do not take each other's queue for their own latency as time goes on", async () => {
    const report = await simulate((machine) => routes(5, stream(machine, 'a pool', 0.5)), {
      durationMs: 30_000,
    })
    expect(report('', 20_000).goodput).toBeGreaterThan(450)
    expect(report('', 20_000).p99Ms).toBeLessThan(130)
  })
})

test('a route follows its own pool as it slows, beside another that is overloaded', async () => {
  const report = await simulate(
    (machine) => {
      const pool = machine.pool(10)
      return {
        slowing: { rate: 1000, handle: () => pool(machine.time < 3000 ? 20 : 60) },
        other: stream(machine, 'a pool', 2),
      }
    },
    { durationMs: 8000 },
  )
  expect(report('slowing', 5000).goodput).toBeGreaterThan(150)
  expect(report('other', 5000).goodput).toBeGreaterThan(450)
})

test('routes whose latency climbs with no bottleneck find the alarm false within two seconds', async () => {
  const report = await simulate((machine) =>
    routes(4, { rate: 200, handle: () => machine.sleep(Math.min(300, 20 + machine.time / 3)) }),
  )
  expect(report('', 0).refused).toBeGreaterThan(0)
  expect(report('', 3000).refused).toBe(0)
})

// Routes compete for a pool only through the queue that each will bear, which takes a moment to tell.
test.each([
  ['cpu', 0.99],
  ['an await, then cpu', 0.99],
  ['a pool', 0.95],
])('thirty small tenants are served beside one that floods other routes: %s', async (name, share) => {
  const report = await simulate(
    (machine) => {
      const shared = stream(machine, name, 1.5)
      const key = () => `small-${Math.floor(30 * machine.random())}`
      return { ...routes(3, { ...shared, key: () => 'huge' }), small: { ...shared, rate: 300, key } }
    },
    { durationMs: 9000 },
  )
  expect(report('small').served).toBeGreaterThan(share)
})
