import { describe, expect } from 'vitest'
import { scenario, simulate } from './scenario.js'
import { pooled, steps, stream, WORKLOADS } from './workloads.js'

const BASIC = ['cpu', 'cpu on new connections', 'an await, then cpu', 'a pool']

describe('nothing is refused', () => {
  scenario.each(Object.keys(WORKLOADS))('at 80% of capacity: %s', (name) => {
    const report = simulate((machine) => ({ all: stream(machine, name, 0.8) }), { durationMs: 4000 })
    expect(report('all', 0).refused).toBe(0)
  })

  scenario.each([
    ['200 ms', () => 200],
    ['3 seconds', () => 3000],
    ['anything up to 3 seconds', (machine) => 3000 * machine.random()],
    ['5 ms, or one time in ten 300 ms', (machine) => (machine.random() < 0.1 ? 300 : 5)],
    ['20 ms and later 200 ms', (machine) => (machine.time < 1000 ? 20 : 200)],
    [
      'ten times longer than it used to, unevenly',
      (machine) => machine.exponential(machine.time < 1000 ? 20 : 200),
    ],
  ])('through a tenfold surge, when a dependency with no bottleneck takes %s', (_, latencyMs) => {
    const rate = (time) => (time < 3000 ? 200 : 2000)
    const report = simulate((machine) => ({ all: { rate, handle: () => latencyMs(machine) } }), {
      durationMs: 5000,
    })
    expect(report('all', 0).refused).toBe(0)
  })

  scenario.each(BASIC)('after a stall of 200 ms at half capacity: %s', (name) => {
    const report = simulate(
      (machine) => {
        machine.after(1000, () => machine.compute(200))
        return { all: stream(machine, name, 0.5) }
      },
      { durationMs: 3000 },
    )
    expect(report('all', 0).served).toBe(1)
  })

  scenario.each([...BASIC, 'heavy cpu'])('when 200 come at once: %s', (name) => {
    const report = simulate((machine) => ({
      all: { ...stream(machine, name, 0), rate: 0, at: Array(200).fill(1) },
    }))
    expect(report('all', 0)).toMatchObject({ refused: 0, answered: 1 })
  })

  scenario.each(BASIC)('from 100 ms after an overload has ended: %s', (name) => {
    const load = (time) => (time < 2000 ? 5 : 0.5)
    const report = simulate((machine) => ({ all: stream(machine, name, load) }), { durationMs: 3000 })
    expect(report('all', 1500, 2000).refused).toBeGreaterThan(0.7)
    expect(report('all', 2100).served).toBe(1)
  })
})

scenario.each(['cpu', 'a pool'])('a burst is served after an overload that ended in silence: %s', (name) => {
  const report = simulate(
    (machine) => ({
      all: { ...stream(machine, name, (time) => (time < 2000 ? 5 : 0)), at: Array(400).fill(9000) },
    }),
    { durationMs: 9100, timeoutMs: 3000 },
  )
  expect(report('all', 1500, 2000).refused).toBeGreaterThan(0.7)
  expect(report('all', 9000).served).toBe(1)
})

scenario('a process that falls a little behind while it warms up loses nothing', () => {
  const report = simulate((machine) => ({
    all: {
      at: Array.from({ length: 2160 }, (_, index) => (index + machine.random()) / 0.36),
      handle: () => machine.compute(machine.time < 1300 ? 3.5 : 2),
    },
  }))
  expect(report('all', 0)).toMatchObject({ refused: 0, timedOut: 0 })
  expect(report('all', 0).p99Ms).toBeGreaterThan(250)
})

scenario(
  'one slow first request, and the slow refusals of a new process, do not pass for the cost of a cheap route',
  () => {
    const report = simulate(
      (machine) => {
        let isCold = true
        function* handle() {
          yield 1
          if (isCold) machine.compute(700)
          isCold = false
          yield 1
        }
        return {
          first: { at: [1], route: 'all', handle },
          all: { rate: (time) => (time < 50 ? 20 : 400), handle },
        }
      },
      { durationMs: 3000, refusalMs: 2.2 },
    )
    expect(report('all', 1700).served).toBe(1)
  },
)

describe.each([0, 200, 400].flatMap((overMs) => ['new', 'open'].map((connections) => [connections, overMs])))(
  'a burst on %s connections within %i ms, with a second of work, is served',
  (connections, overMs) => {
    scenario.each([
      [700, 'on the CPU', (machine) => () => machine.compute(1.2)],
      [400, 'after an await', (machine) => steps(5, [2.4])(machine)],
      [2000, 'on the CPU', (machine) => () => machine.compute(0.3)],
      [2000, 'after an await', (machine) => steps(5, [0.3])(machine)],
      [500, 'on a pool', pooled(10, () => 20)],
      [2000, 'on a pool', pooled(40, () => 20)],
    ])('%i %s', (count, _, handler) => {
      const report = simulate(
        (machine) => {
          const at = Array.from({ length: count }, () => overMs * machine.random())
          return { all: { at, handle: handler(machine), fresh: connections === 'new' } }
        },
        { durationMs: 1000, timeoutMs: 3000, acceptMs: 0.15 },
      )
      expect(report('', 0).served).toBe(1)
    })
  },
)

scenario('a burst is served though V8 compiles through its first half second, and doubles its cost', () => {
  const report = simulate(
    (machine) => ({
      all: {
        at: Array.from({ length: 900 }, () => 280 * machine.random()),
        handle: () => machine.compute(machine.time < 500 ? 2 : 1),
      },
    }),
    { durationMs: 1000, timeoutMs: 3000 },
  )
  expect(report('', 0).served).toBe(1)
})
