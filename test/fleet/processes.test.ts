import { fork } from 'node:child_process'
import { once } from 'node:events'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { ALGORITHMS } from '../stores/contract.js'
import { eventually, HOUR } from '../stores/redis/support.js'
import { lacks } from '../support/programs.js'
import { startRedis } from '../support/redis.js'

describe.skipIf(lacks('redis-server'))('separate processes on one Redis', () => {
  const fleet = { workers: [] }

  async function admitted(worker, order) {
    worker.send(order)
    return (await once(worker, 'message'))[0]
  }

  beforeAll(async () => {
    fleet.server = await startRedis()
    const start = () =>
      fork(new URL('worker.ts', import.meta.url), [fleet.server.url], { execArgv: ['--import', 'tsx'] })
    fleet.workers = [start(), start()]
    await Promise.all(fleet.workers.map((worker) => once(worker, 'message')))
  })
  afterAll(async () => {
    for (const worker of fleet.workers) worker.kill('SIGKILL')
    await fleet.server.close()
  })

  test.each(ALGORITHMS)('%s admits exactly 50 of 400 concurrent calls, five times', async (algorithm) => {
    // Windows that are aligned to the epoch are made too long for one to end during the test.
    const windowMs = algorithm === 'gcra' || algorithm === 'sliding-log' ? HOUR : 1e6 * HOUR
    for (const key of '12345') {
      const order = {
        kind: 'rate',
        options: { name: 'api', limit: 50, windowMs, algorithm },
        calls: 200,
        key,
      }
      const [first, second] = await Promise.all(fleet.workers.map((worker) => admitted(worker, order)))
      expect(first + second).toBe(50)
    }
  })

  test("a killed replica's slots come back, a live one keeps its own, and closing the client lets it exit", async () => {
    const [doomed, survivor] = fleet.workers
    const take = (worker, calls) =>
      admitted(worker, {
        kind: 'slots',
        options: { name: 'streams', maxPerKey: 5, leaseMs: 2000 },
        calls,
        key: 'k',
      })
    // The survivor's leases are the older, so they would end first if it did not renew them.
    expect([await take(survivor, 2), await take(doomed, 9)]).toEqual([2, 3])
    doomed.kill('SIGKILL')
    expect(await take(survivor, 9)).toBe(0)
    let regained = 0
    await eventually(async () => {
      regained += await take(survivor, 9)
      expect(regained).toBe(3)
    })
    expect(await take(survivor, 9)).toBe(0)

    survivor.disconnect()
    expect(await once(survivor, 'exit')).toEqual([0, null])
  })
})
