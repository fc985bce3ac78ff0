// Many routes of one to three queries each on one pool, with the pool's queue inferred or declared.

import { describe, expect } from 'vitest'
import { scenario, simulate } from './scenario.js'
import { poolRoutes, querying, surge } from './workloads.js'

const options = { durationMs: 6500, timeoutMs: 1000 }
const [SURGE_MS, SETTLED_MS] = [2000, 5000]

function* waitThenQuery(pool) {
  yield 50
  yield pool(20)
}

describe.each([
  { how: 'inferred', queue: undefined, cause: 'latency' },
  { how: 'declared', queue: 'db', cause: 'queue:db' },
])('with the queue $how', ({ queue, cause }) => {
  scenario.each([4, 40])('%i routes at 5x keep the pool full from the start, with a short wait', (count) => {
    const report = simulate(
      (machine) => poolRoutes(machine, machine.pool(10, queue), count, surge(5, 50)),
      options,
    )
    expect(report('', SURGE_MS, SETTLED_MS).work).toBeGreaterThan(8.5)
    expect(report('', SETTLED_MS).work).toBeGreaterThan(9)
    expect(report('', SETTLED_MS).p99Ms).toBeLessThan(report('', 0, SURGE_MS).p99Ms + 100)
    expect(report('', SETTLED_MS).cause).toBe(cause)
  })

  scenario.each([12, 40])('a critical route that fits is served beside %i others at 3x', (count) => {
    const report = simulate((machine) => {
      const pool = machine.pool(10, queue)
      const pay = { ...querying(machine, pool, 3, 10, surge(1, 4)), priority: 'critical' }
      return { ...poolRoutes(machine, pool, count, surge(4, 26)), pay }
    }, options)
    expect(report('pay', SURGE_MS).served).toBeGreaterThan(0.99)
    // The others get the rest: about 6 places, as the critical route's random arrivals allow.
    expect(report('', SETTLED_MS).work).toBeGreaterThan(9)
  })

  scenario('quick operations are served beside an overload of slow ones', () => {
    const report = simulate((machine) => {
      const pool = machine.pool(10, queue)
      return {
        quick: querying(machine, pool, 1, 4, surge(0.4, 2)),
        slow: querying(machine, pool, 3, 25, surge(4.6, 28)),
      }
    }, options)
    expect(report('quick', SETTLED_MS).served).toBeGreaterThan(0.99)
    expect(report('', SETTLED_MS).work).toBeGreaterThan(9)
  })

  scenario('routes that do not use the pool are spared, however slow, though they surge too', () => {
    const report = simulate(
      (machine) => ({
        ...poolRoutes(machine, machine.pool(10, queue), 12, surge(5, 50)),
        'spared 1': { rate: surge(100, 1000), handle: () => 1 },
        'spared 2': { rate: surge(20, 200), handle: () => machine.exponential(30) },
        'spared 3': { rate: surge(20, 200), handle: () => machine.exponential(800) },
      }),
      { ...options, durationMs: 4500 },
    )
    expect(report('other', 3000).refused).toBeGreaterThan(0.5)
    expect(report('spared', 0).refused).toBe(0)
    expect(report('spared', 0).longestHoldMs).toBeLessThan(20)
  })

  scenario.each([
    ['waits 50 ms before its query', 500, waitThenQuery],
    ['makes ten queries at once', 100, (pool) => Math.max(...Array.from({ length: 10 }, () => pool(10)))],
  ])('a route that %s keeps the pool full', (_, capacity, handle) => {
    const report = simulate(
      (machine) => {
        const pool = machine.pool(10, queue)
        return { all: { rate: surge(capacity / 2, 5 * capacity), handle: () => handle(pool) } }
      },
      { ...options, durationMs: 5000 },
    )
    expect(report('', 3500).goodput).toBeGreaterThan(0.9 * capacity)
    expect(report('', 3500)).toMatchObject({ cause, timedOut: 0 })
    expect(report('', 3500).p99Ms).toBeLessThan(170)
  })

  describe('a backlog that the pool can work off loses nothing', () => {
    const patient = { durationMs: 5000, timeoutMs: 3000 }

    scenario.each([1, 12])('a table is locked for a second under %i routes', (count) => {
      const report = simulate((machine) => {
        const pool = machine.pool(10, queue)
        let locked = 10
        const query = (ms) => pool(machine.time > 2000 && locked-- > 0 ? 1000 : ms)
        return poolRoutes(machine, query, count, () => 5, { scale: 2 })
      }, patient)
      expect(report('', 0).p99Ms).toBeGreaterThan(900)
      expect(report('', 0).answered).toBe(1)
    })

    scenario('200 slow requests come at once beside steady traffic', () => {
      const report = simulate((machine) => {
        const pool = machine.pool(10, queue)
        return { all: { rate: 50, at: Array(200).fill(2000), handle: () => pool(100) } }
      }, patient)
      expect(report('', 0).p99Ms).toBeGreaterThan(1500)
      expect(report('', 0).answered).toBe(1)
    })
  })

  scenario('stats name the resource with its limit and wait, and the limit goes once it is calm', () => {
    const seen = {}
    simulate(
      (machine) => {
        for (const atMs of [1900, 9000])
          machine.after(atMs, () => (seen[atMs] = machine.scheduler.stats().resources))
        const pool = machine.pool(10, queue)
        return { all: { rate: surge(1500, 50), handle: () => pool(20) } }
      },
      { durationMs: 9100 },
    )
    const [loop, resource] = seen[1900]
    expect(loop).toMatchObject({ name: 'event_loop', state: 'open' })
    expect(resource).toMatchObject({ name: queue ? cause : 'latency:all', state: 'shedding' })
    expect(resource.limit).toBeGreaterThan(10)
    expect(resource.limit).toBeLessThan(25)
    expect(resource.waitMs).toBeGreaterThan(5)
    expect(seen[9000].map(({ state, limit }) => [state, limit])).toEqual(
      Array(queue ? 2 : 1).fill(['open', undefined]),
    )
  })
})

scenario('a declared queue lets nobody time out when a slow provider meets 5x', () => {
  const report = simulate((machine) => {
    const pool = machine.pool(40, 'provider')
    return { all: { rate: surge(80, 800), handle: () => pool(150 + 200 * machine.random()) } }
  }, options)
  expect(report('', SURGE_MS, SETTLED_MS).goodput).toBeGreaterThan(150)
  expect(report('', 0).timedOut).toBe(0)
})

scenario('a declared queue learns what each route costs, in a process that starts under overload', () => {
  const report = simulate((machine) => {
    const pool = machine.pool(10, 'db')
    return { quick: querying(machine, pool, 1, 4, 3), slow: querying(machine, pool, 3, 25, 28) }
  }, options)
  expect(report('quick', 3000).served).toBeGreaterThan(0.99)
})

scenario('a pool that slows down while it is being shed stays full', () => {
  const report = simulate(
    (machine) => {
      const pool = machine.pool(10)
      return { all: { rate: surge(200, 1500), handle: () => pool(machine.time < 4000 ? 20 : 80) } }
    },
    { ...options, durationMs: 8000 },
  )
  expect(report('', 5000).goodput).toBeGreaterThan(112)
})

scenario('a pool that slows down with no surge is found, and critical traffic still gets through', () => {
  const report = simulate((machine) => {
    const pool = machine.pool(10)
    const handle = () => pool((machine.time < SURGE_MS ? 20 : 80) * (0.5 + machine.random()))
    return { browse: { rate: 300, handle }, pay: { rate: 50, handle, priority: 'critical' } }
  }, options)
  expect(report('', 4000).goodput).toBeGreaterThan(112)
  expect(report('pay', 4000).served).toBe(1)
})

scenario('a route is not starved by critical traffic on another pool that filled at the same moment', () => {
  const report = simulate((machine) => {
    const own = () => querying(machine, machine.pool(10), 1, 20, surge(5, 30))
    return { pay: { ...own(), priority: 'critical' }, browse: own() }
  }, options)
  for (const name of ['pay', 'browse']) expect(report(name, SETTLED_MS).work).toBeGreaterThan(9)
})

scenario('a starved route that proves to use the pool is not let go again', () => {
  const report = simulate(
    (machine) => {
      const pool = machine.pool(10)
      return {
        pay: { ...querying(machine, pool, 1, 20, 2), priority: 'critical' },
        browse: querying(machine, pool, 1, 20, surge(2, 30)),
        export: { ...querying(machine, pool, 1, 20, surge(2, 30)), priority: 'sheddable' },
      }
    },
    { ...options, durationMs: 12_000 },
  )
  expect(report('pay', 6500).p99Ms).toBeLessThan(100)
  expect(report('export', 6500).work).toBeLessThan(0.1)
})

scenario('a route that floods a pool later joins those that already queue for it', () => {
  const report = simulate((machine) => {
    const pool = machine.pool(10)
    return {
      pay: { ...querying(machine, pool, 1, 20, 4), priority: 'critical' },
      browse: querying(machine, pool, 1, 20, surge(2, 20, 1000)),
      export: { ...querying(machine, pool, 2, 20, surge(0.01, 30, 3000)), priority: 'sheddable' },
    }
  }, options)
  expect(report('pay', 0).served).toBeGreaterThan(0.99)
  expect(report('browse', 4000).work).toBeGreaterThan(4)
})

scenario(
  'a route that floods a pool while that is being probed joins those that already queue for it',
  () => {
    const report = simulate(
      (machine) => {
        const pool = machine.pool(10)
        let hasProbed = false
        function queryFromProbeOn() {
          hasProbed ||= machine.time > 8000 && /measure/.test(machine.scheduler.stats().changes.at(-1).reason)
          return hasProbed ? pool(20) : 1
        }
        return {
          browse: querying(machine, pool, 1, 20, 15),
          export: { rate: surge(1, 1000, 7000), handle: queryFromProbeOn, priority: 'sheddable' },
        }
      },
      { ...options, durationMs: 14_000 },
    )
    expect(report('browse', 12_500).work).toBeGreaterThan(8)
    expect(report('export', 12_500).refused).toBeGreaterThan(0.9)
  },
)

scenario('a queue behind 150 routes with even shares is found as a surge begins', () => {
  const report = simulate(
    (machine) => poolRoutes(machine, machine.pool(10), 150, surge(5, 30), { isEven: true }),
    options,
  )
  expect(report('', SURGE_MS).work).toBeGreaterThan(8.5)
  expect(report('', SETTLED_MS).timedOut).toBe(0)
})

scenario('a route whose bottleneck moves from a declared pool to the CPU is shed for the CPU', () => {
  const report = simulate((machine) => {
    const pool = machine.pool(10, 'db')
    function* handle() {
      const isCached = machine.time > 3000
      if (isCached) machine.compute(4)
      else yield pool(20)
    }
    return { all: { rate: 1500, handle } }
  }, options)
  expect(report('', 2000, 3000).cause).toBe('queue:db')
  expect(report('', 4000)).toMatchObject({ cause: 'event_loop', timedOut: 0 })
})

scenario('stats give the last changes, each with its reason', () => {
  let changes = []
  simulate(
    (machine) => {
      machine.after(9000, () => ({ changes } = machine.scheduler.stats()))
      const pool = machine.pool(10)
      return { all: { rate: surge(1500, 50), handle: () => pool(20) } }
    },
    { durationMs: 9100 },
  )
  const states = changes.map(({ state }) => state).filter((state, index, all) => state !== all[index - 1])
  expect([states[0], states.includes('shedding'), ...states.slice(-2)]).toEqual([
    'probing',
    true,
    'limited',
    'open',
  ])
  expect(changes.at(-1)).toMatchObject({
    resource: 'latency:all',
    reason: 'It has been calm for five seconds.',
  })
  for (const { reason } of changes) expect(reason).toMatch(/^\S.+\.$/)
})

scenario('what rare routes pile up while a flooded pool drains slowly is not served late', () => {
  const report = simulate((machine) => {
    const pool = machine.pool(10)
    const query = (ms) => pool(machine.time > SURGE_MS && machine.time < 2900 ? 4 * ms : ms)
    return poolRoutes(machine, query, 12, surge(5, 50))
  }, options)
  expect(report('', 3600).p99Ms).toBeLessThan(400)
})
