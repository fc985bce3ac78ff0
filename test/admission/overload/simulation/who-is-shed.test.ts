import { describe, expect } from 'vitest'
import { scenario, simulate } from './scenario.js'
import { pooled, steps, stream, WORKLOADS } from './workloads.js'

/** Streams through one handler: by name, the load and the rest of the ticket. */
function sharing(name, parts) {
  return (machine) => {
    const shared = stream(machine, name, 1)
    const streams = Object.entries(parts(machine)).map(([part, [load, ticket]]) => [
      part,
      { ...shared, rate: load * WORKLOADS[name].capacity, route: 'one', ...ticket },
    ])
    return Object.fromEntries(streams)
  }
}

describe.each(['cpu', 'an await, then cpu', 'a pool'])('at five times capacity: %s', (name) => {
  const options = { durationMs: 4000 }

  scenario('critical traffic that fits is served, and sheddable traffic goes first', () => {
    const parts = () => ({
      critical: [0.6, { priority: 'critical' }],
      normal: [2],
      sheddable: [2.4, { priority: 'sheddable' }],
    })
    const report = simulate(sharing(name, parts), options)
    expect(report('critical').served).toBeGreaterThan(0.99)
    // Normal traffic gets the rest, which varies with the critical traffic's random arrivals.
    expect(report('critical').goodput + report('normal').goodput).toBeGreaterThan(400)
    expect(report('sheddable').served).toBeLessThan(0.02)
  })

  scenario('thirty small tenants are served beside two that flood', () => {
    const parts = (machine) => ({
      small: [0.5, { key: () => `small-${Math.floor(30 * machine.random())}` }],
      large: [1, { key: () => 'large' }],
      huge: [3.5, { key: () => 'huge' }],
    })
    const report = simulate(sharing(name, parts), options)
    expect(report('small').served).toBeGreaterThan(0.99)
    expect(report().goodput).toBeGreaterThan(400)
  })

  scenario.each([null, ''])('callers whose key is %j are not one large tenant', (none) => {
    // As one tenant they would get half. Refusals take a tenth of the CPU, so that much over 0.6 would not always fit.
    const parts = () => ({ anonymous: [0.6, { key: () => none }], huge: [4, { key: () => 'huge' }] })
    expect(simulate(sharing(name, parts), options)('anonymous').served).toBeGreaterThan(0.95)
  })

  scenario('a cheap route keeps its traffic', () => {
    const report = simulate(
      (machine) => ({
        costly: stream(machine, name, 5),
        cheap: { rate: 1000, handle: () => 1 },
      }),
      options,
    )
    expect(report('cheap').served).toBeGreaterThan(0.99)
    expect(report('costly').goodput).toBeGreaterThan(380)
  })
})

scenario('a critical route gets its way into a pool that another route floods', () => {
  const parts = () => ({
    pay: [0.6, { route: 'pay', priority: 'critical' }],
    browse: [4.4, { route: 'browse' }],
  })
  const report = simulate(sharing('a pool', parts), { durationMs: 9000 })
  expect(report('pay').served).toBeGreaterThan(0.99)
})

scenario.each([0.5, 5])('200 uploads that never end do not lock a route at %f times capacity', (load) => {
  const report = simulate((machine) => ({
    uploads: {
      route: 'all',
      at: Array.from({ length: 200 }, (_, index) => 2000 + index),
      handle: () => Infinity,
    },
    all: stream(machine, 'a pool', load),
  }))
  // Below capacity, goodput would only count the random arrivals.
  if (load < 1) expect(report('all', 3000).served).toBeGreaterThan(0.9)
  else expect(report('all', 3000).goodput).toBeGreaterThan(450)
})

scenario('a cheap route goes on while the loop catches up on a flood of connections', () => {
  const report = simulate(
    (machine) => ({
      costly: { ...stream(machine, 'cpu on new connections', 0), rate: 0, at: Array(3000).fill(1000) },
      cheap: { rate: 1000, handle: () => 1 },
    }),
    { durationMs: 2000 },
  )
  expect(report('cheap', 1050, 1250).p99Ms).toBeLessThan(30)
})

describe.each([0, 2000])(
  'of 600 clients that start within %i ms and obey Retry-After, none starves',
  (overMs) => {
    scenario.each([
      ['on a pool', pooled(10, () => 50)],
      ['on a pool with uneven work', pooled(10, (machine) => machine.exponential(50))],
      ['on the CPU', steps([5])],
    ])('%s', (_, handler) => {
      const report = simulate(
        (machine) => {
          const at = Array.from({ length: 600 }, () => overMs * machine.random())
          const again = (ok) => (ok ? 0 : 1000 * Math.ceil(3 * machine.random())) + 0.2 + machine.random()
          return { all: { at, handle: handler(machine), again } }
        },
        // In one minute even a fair lottery leaves the unluckiest of 600 with under a quarter, one time in three.
        { durationMs: 120_000, timeoutMs: 10_000 },
      )
      expect(report('', 0).leastShare).toBeGreaterThanOrEqual(0.25)
    })
  },
)
