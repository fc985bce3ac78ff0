import { describe, expect } from 'vitest'
import { scenario, simulate } from './scenario.js'
import { steps, stream, WORKLOADS } from './workloads.js'

describe('at five times capacity from the first request', () => {
  scenario.each([
    ['cpu', 0.85, 100],
    ['heavy cpu', 0.9, 120],
    ['cpu on new connections', 0.75, 75],
    ['an await, then cpu', 0.85, 105],
    ['an await, then cpu, on new connections', 0.7, 130],
    ['a long await, then cpu', 0.85, 150],
    ['cpu between awaits', 0.8, 150],
    ['heavy cpu between awaits', 0.75, 450],
    ['a pool', 0.95, 120],
    ['a slow pool', 0.9, 400],
    ['a pool with uneven work', 0.9, 200],
    ['a pool behind a cache', 0.9, 150],
  ])('%s keeps its goodput, and nobody times out', (name, share, p99Ms) => {
    const report = simulate((machine) => ({ all: stream(machine, name, 5) }), { durationMs: 7000 })
    const result = report('all', 4000)
    expect(
      name.includes('pool') ? result.poolUse : result.goodput / WORKLOADS[name].capacity,
    ).toBeGreaterThan(share)
    expect(result.p99Ms).toBeLessThan(p99Ms)
    expect(result.timedOut).toBe(0)
    // CPU between two awaits cannot be traced to a route, so in a new process it may be taken for latency.
    if (!name.includes('between')) expect(result.cause).toBe(name.includes('cpu') ? 'event_loop' : 'latency')
  })

  scenario.each(['cpu', 'cpu on new connections'])('%s does so too with no word of connections', (name) => {
    const report = simulate((machine) => ({ all: stream(machine, name, 5) }), {
      durationMs: 3000,
      seesConnections: false,
    })
    expect(report().goodput / WORKLOADS[name].capacity).toBeGreaterThan(0.75)
  })
})

scenario('cpu between awaits survives a jump to ten times capacity', () => {
  const load = (time) => (time < 1500 ? 0.5 : 10)
  const result = simulate((machine) => ({ all: stream(machine, 'cpu between awaits', load) }))('all', 3000)
  expect(result.goodput / WORKLOADS['cpu between awaits'].capacity).toBeGreaterThan(0.65)
  expect(result.timedOut).toBe(0)
})

scenario.each([100, 150])(
  'work of %i ms, longer than any turn should be, is shed within seconds',
  (workMs) => {
    const report = simulate(
      (machine) => ({ all: { rate: 3000 / workMs, handle: steps([workMs])(machine) } }),
      {
        durationMs: 10_000,
        timeoutMs: 3000,
      },
    )
    expect(report('all', 0).timedOut).toBe(0)
  },
)

scenario.each([30, 80])(
  'a short queue of %i ms work that never empties is not taken for chance',
  (workMs) => {
    const report = simulate(
      (machine) => {
        const at = Array.from({ length: 40 }, (_, index) => 1000 * (index + machine.random()))
        return { all: { at, handle: steps([workMs])(machine), again: (ok) => (ok ? 0.2 : 1000) } }
      },
      { durationMs: 70_000, timeoutMs: 5000 },
    )
    expect(report('all', 50_000).refused).toBeGreaterThan(0.1)
  },
)

scenario('a mild overload is found too, though its queue grows slowly', () => {
  const report = simulate((machine) => ({ all: stream(machine, 'a pool', 1.2) }), { durationMs: 9000 })
  expect(report().poolUse).toBeGreaterThan(0.95)
  expect(report().timedOut).toBe(0)
})

scenario.each([
  [20, 60],
  [20, 200],
  [60, 20],
])('the limit follows a pool whose calls go from %i ms to %i ms', (beforeMs, afterMs) => {
  const report = simulate(
    (machine) => {
      const pool = machine.pool(10)
      return { all: { rate: 1000, handle: () => pool(machine.time < 3000 ? beforeMs : afterMs) } }
    },
    { durationMs: 10_000 },
  )
  const { goodput, p99Ms } = report('all', 7000)
  expect(goodput / (10_000 / afterMs)).toBeGreaterThan(0.9)
  expect(p99Ms).toBeLessThan(2 * afterMs + 100)
})

scenario('a pool that gets quicker is not overfilled, and its latency is measured anew with no queue', () => {
  const report = simulate(
    (machine) => {
      const pool = machine.pool(10)
      return {
        all: { rate: 1000, handle: () => pool((machine.time < 3000 ? 60 : 20) * (0.5 + machine.random())) },
      }
    },
    { durationMs: 10_000 },
  )
  expect(report('all', 3000, 6000).p99Ms).toBeLessThan(250)
  expect(report('all', 6000).p99Ms).toBeLessThan(90)
})
