// The Lua and the TypeScript are given the same history, and must give the same verdicts and keep the same state.

import fc from 'fast-check'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { decide, reset, settle } from '../../../src/admission/algorithms/decide.js'
import { Calendar } from '../../../src/admission/quota/calendar.js'
import { MemoryLeases } from '../../../src/admission/stores/memory/memory-leases.js'
import { redisStore } from '../../../src/redis.js'
import { lacks } from '../../support/programs.js'
import { startRedis } from '../../support/redis.js'
import { ALGORITHMS, START_MS } from '../contract.js'
import { onClock } from './on-clock.js'

// Shrinking a history over the network would outlast the test.
const RUNS = { seed: 5, endOnFailure: true, numRuns: Number(process.env.DIFFERENTIAL_RUNS ?? 60) }
const STEPS = { minLength: 30, maxLength: 60 }
const share = fc.oneof(
  fc.constantFrom(0, 0.1, 1 / 3, 0.5, 1),
  fc.integer({ min: 0, max: 1e6 }).map((n) => n / 1e6),
)
const limit = fc.oneof(fc.integer({ min: 1, max: 12 }), fc.constantFrom(100, 1000, 999_983, 5_000_000_000))
const plan = fc.record({
  limit,
  burst: fc.option(limit),
  windowMs: fc.constantFrom(1, 7, 1000, 60_000, 86_400_000, 365 * 86_400_000),
  period: fc.constantFrom('hour', 'day', 'month'),
})
const move = fc.record({
  kind: fc.constantFrom('charge', 'charge', 'charge', 'checkOnly', 'settle', 'settle', 'replan'),
  // In windows. A server's clock may step back.
  gap: fc.oneof(
    fc.constantFrom(0, 0, 0.001, 0.1, 1, 2.5, -0.05),
    share.map((part) => part / 4),
  ),
  cost: fc.oneof(fc.constant('one'), fc.constant('whole'), fc.constant('fraction')),
  size: share,
  pick: fc.nat(),
})

const edges = Object.fromEntries(
  ['hour', 'day', 'month'].map((period) => {
    const calendar = new Calendar(period, 'Europe/Berlin')
    const [fromMs, toMs] = calendar.periodAround(START_MS)
    return [period, [calendar.periodAround(fromMs - 1)[0], fromMs, ...calendar.periodAround(toMs)]]
  }),
)

function policyOf(name, algorithm, { limit, burst, windowMs, period }) {
  const policy = { name, algorithm, limit, burst: (algorithm === 'gcra' && burst) || limit, windowMs }
  const edgesMs = edges[period]
  return algorithm === 'calendar' ? { ...policy, edgesMs, windowMs: edgesMs[2] - edgesMs[1] } : policy
}

const numbersIn = (bytes) =>
  Array.from({ length: bytes.length >> 3 }, (_, i) => bytes.readDoubleLE(1 + 8 * i))

describe.skipIf(lacks('redis-server'))('Lua and TypeScript', () => {
  const redis = {}
  const time = { us: 0, now: () => time.us / 1000 }
  const call = { deadline: 1e13, restart() {} }
  let keys = 0

  beforeAll(async () => {
    redis.server = await startRedis()
    redis.client = redis.server.connect()
    Object.assign(redis, redisStore(onClock(redis.client, time)).driver)
  })
  afterAll(() => redis.server.close())

  test.each([...ALGORITHMS, 'calendar'])('decide alike with %s', async (algorithm) => {
    const seen = { admitted: 0, refused: 0, settled: 0 }
    const history = fc.asyncProperty(fc.tuple(plan, plan), fc.array(move, STEPS), async (plans, moves) => {
      const key = `${++keys}`
      const policies = plans.map((one) => policyOf('gate', algorithm, one))
      const receipts = []
      let [policy] = policies
      let state = null
      time.us = START_MS * 1000 + 123_457

      for (const { kind, gap, cost: form, size, pick } of moves) {
        time.us += Math.round(gap * policy.windowMs * 1000)
        if (kind === 'replan') policy = policies[pick % 2]
        const cost = { one: 1, whole: Math.ceil(size * policy.burst), fraction: size * policy.burst }[form]
        const receipt = kind === 'settle' && receipts.splice(pick % receipts.length, 1)[0]
        const checkOnly = kind === 'checkOnly'
        const { verdict, next } = receipt
          ? settle(policy, state, time.us, receipt, receipt.cost * size * 2)
          : decide(policy, state, time.us, cost, checkOnly)
        const actual = receipt
          ? await redis.budgets.settle({ policy, key }, receipt, receipt.cost * size * 2, call)
          : await redis.budgets.decide({ policy, key, cost, checkOnly }, call)

        expect(actual).toEqual(verdict)
        if (next) state = next[0] > time.us ? next : null
        if (next && !receipt) receipts.push({ at: time.us, cost })
        seen[receipt ? 'settled' : verdict.ok ? 'admitted' : 'refused']++
      }
      const stored = await redis.client.getBuffer(`spillway:v1:{gate:${key}}:${algorithm}`)
      expect(stored && numbersIn(stored)).toEqual(state)
    })
    await fc.assert(history, RUNS)
    expect(Math.min(...Object.values(seen))).toBeGreaterThan(100)
  })

  test.each([...ALGORITHMS, 'calendar'])(
    'agree on whole batches, with resets, with %s',
    async (algorithm) => {
      const turn = fc.tuple(
        fc.constantFrom(0, 0.001, 0.1, 0.4),
        fc.array(move, { minLength: 1, maxLength: 12 }),
      )
      let staleRefunds = 0
      const history = fc.asyncProperty(
        fc.tuple(plan, plan),
        fc.array(turn, { minLength: 8 }),
        async (plans, turns) => {
          const key = `${++keys}`
          const policies = plans.map((one) => policyOf('gate', algorithm, one))
          const receipts = []
          let state = null
          time.us = START_MS * 1000

          async function play({ kind, cost: form, size, pick }) {
            const policy = policies[pick % 5 ? 0 : 1]
            if (kind === 'replan') {
              state = reset(state, time.us)
              return redis.budgets.reset({ policy, key }, call)
            }
            const cost = { one: 1, whole: Math.ceil(size * policy.burst), fraction: size * policy.burst }[
              form
            ]
            const [ours, theirs] = (kind === 'settle' && receipts.splice(pick % receipts.length, 1)[0]) || []
            const checkOnly = kind === 'checkOnly'
            const { verdict, next } = ours
              ? settle(policy, state, time.us, ours, ours.cost * size * 2)
              : decide(policy, state, time.us, cost, checkOnly)
            if (ours && size < 0.5 && verdict.generation !== ours.generation) staleRefunds++
            state = next ?? state
            const actual = ours
              ? await redis.budgets.settle({ policy, key }, theirs, ours.cost * size * 2, call)
              : await redis.budgets.decide({ policy, key, cost, checkOnly }, call)
            // A generation means something only to the store that gave it.
            expect({ ...actual, generation: 0 }).toEqual({ ...verdict, generation: 0 })
            if (next && !ours)
              receipts.push([verdict, actual].map(({ at, generation }) => ({ at, generation, cost })))
          }
          for (const [gap, moves] of turns) {
            time.us += Math.round(gap * policies[0].windowMs * 1000)
            await Promise.all(moves.map(play))
          }
        },
      )
      await fc.assert(history, RUNS)
      expect(staleRefunds).toBeGreaterThan(10)
    },
  )

  test('grant, renew and release leases alike', async () => {
    const bound = fc.constantFrom(2, 3, 6, Infinity)
    const leaseMove = fc.tuple(
      fc.constantFrom('acquire', 'acquire', 'renew', 'release'),
      fc.nat(11),
      fc.constantFrom(0, 0, 1, 250, 999),
    )
    const history = fc.asyncProperty(
      bound,
      bound,
      fc.array(leaseMove, STEPS),
      async (max, maxPerKey, moves) => {
        const pool = { name: `${++keys}`, max, maxPerKey, leaseMs: 1000 }
        const memory = new MemoryLeases(time)
        time.us = START_MS * 1000
        for (const [kind, n, gapMs] of moves) {
          time.us += gapMs * 1000
          const lease = { id: `id:${n}`, key: [undefined, '', 'a', 'a:b'][n % 4], cost: n % 3 }
          expect(await redis.leases[kind](pool, lease, call)).toBe(memory[kind](pool, lease))
        }
      },
    )
    await fc.assert(history, RUNS)
  })
})
