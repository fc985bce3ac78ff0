// Things that look like an overload and are none. A request may be delayed while the shedder finds out, not refused.

import { expect } from 'vitest'
import { scenario, simulate } from './scenario.js'

const even = (machine, ms) => ms * (0.9 + 0.2 * machine.random())
const uneven = (machine, ms) => machine.exponential(ms)

scenario.each([
  { rate: 300, fromMs: 20, toMs: 500, overMs: 3000, routes: 1, vary: even },
  { rate: 1000, fromMs: 20, toMs: 500, overMs: 1500, routes: 1, vary: even },
  { rate: 300, fromMs: 20, toMs: 500, overMs: 3000, routes: 1, vary: uneven },
  { rate: 400, fromMs: 20, toMs: 500, overMs: 3000, routes: 20, vary: even },
  { rate: 400, fromMs: 20, toMs: 500, overMs: 3000, routes: 20, vary: uneven },
  { rate: 20, fromMs: 300, toMs: 3000, overMs: 6000, routes: 1, vary: even },
  { rate: 200, fromMs: 300, toMs: 3000, overMs: 10_000, routes: 1, vary: even },
])(
  'latency climbs from $fromMs to $toMs ms with no bottleneck, at $rate a second on $routes routes, $vary.name',
  ({ rate, fromMs, toMs, overMs, routes, vary }) => {
    const report = simulate(
      (machine) => {
        const progress = () => Math.min(1, Math.max(0, (machine.time - 1500) / overMs))
        const handle = () => vary(machine, fromMs + (toMs - fromMs) * progress())
        return Object.fromEntries(
          Array.from({ length: routes }, (_, index) => [`all ${index}`, { rate: rate / routes, handle }]),
        )
      },
      { durationMs: 2500 + overMs + toMs, timeoutMs: 6000 },
    )
    const { refused, longestHoldMs } = report('', 0)
    expect(refused).toBe(0)
    // There was an alarm to clear. A slow and even climb does not always raise one.
    if (rate === 1000) expect(longestHoldMs).toBeGreaterThan(100)
    expect(longestHoldMs).toBeLessThan(Math.min(4100, 4 * toMs))
  },
)

scenario('a step from 20 ms to 3 seconds delays nobody', () => {
  const report = simulate(
    (machine) => ({
      all: { rate: 300, handle: () => even(machine, machine.time < 1500 ? 20 : 3000) },
    }),
    { durationMs: 9000 },
  )
  expect(report('', 0).longestHoldMs).toBeLessThan(5)
})

scenario('a surge to a slow route, beside a quick one, delays nobody', () => {
  const report = simulate((machine) => ({
    quick: { rate: 200, handle: () => 5 },
    slow: { rate: (time) => (time < 2000 ? 5 : 1000), handle: () => even(machine, 800) },
  }))
  expect(report('', 0).longestHoldMs).toBeLessThan(5)
})

scenario('after a pause of 10 seconds nobody is refused or delayed', () => {
  const at = [...Array.from({ length: 20 }, (_, index) => 50 * index)]
  at.push(...Array.from({ length: 100 }, (_, index) => 11_100 + 100 * index))
  const report = simulate(
    (machine) => {
      machine.after(1017, () => machine.pause(10_000))
      return { all: { at, handle: () => 200 } }
    },
    { durationMs: 21_100 },
  )
  expect(report('', 11_000)).toMatchObject({ served: 1, longestHoldMs: 0 })
})

scenario.each([
  { latency: 'even', stopMs: 10 },
  { latency: 'even', stopMs: 100 },
  { latency: 'uneven', stopMs: 33 },
  { latency: 'uneven', stopMs: 100 },
])(
  'a new process that is stopped for a third of the time, $stopMs ms at once, catches up on $latency requests',
  ({ latency, stopMs }) => {
    const report = simulate(
      (machine) => {
        const spell = () => stopMs * (0.5 + machine.random())
        function stopLater() {
          machine.after(2 * spell(), () => {
            machine.pause(spell())
            stopLater()
          })
        }
        stopLater()
        const handle = () => (latency === 'even' ? 200 : machine.random() < 0.1 ? 300 : 5)
        return { all: { rate: 2000, handle } }
      },
      { durationMs: 3000, timeoutMs: 5000, slowness: (time) => (time < 1500 ? 11 : 2) },
    )
    expect(report('', 0).served).toBe(1)
  },
)
