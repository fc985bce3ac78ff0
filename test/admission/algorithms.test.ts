// Each algorithm against a naive model that keeps every charge and does its sums in BigInt.

import fc from 'fast-check'
import { rate } from 'hono-spillway'
import { describe, expect, test } from 'vitest'

const sum = (charges) => charges.reduce((total, { cost }) => total + cost, 0)

const models = {
  // A plain token bucket, holding `windowMs` parts per token.
  gcra({ limit, windowMs, burst }, charges, now, cost) {
    const full = BigInt(burst * windowMs)
    let [tokens, last] = [full, 0]
    for (const charge of [...charges, { at: now, cost }]) {
      tokens += BigInt(charge.at - last) * BigInt(limit)
      tokens = (tokens > full ? full : tokens) - BigInt(charge.cost * windowMs)
      last = charge.at
    }
    return tokens >= 0n
  },
  'fixed-window': ({ limit, windowMs }, charges, now, cost) =>
    sum(charges.filter(({ at }) => Math.floor(at / windowMs) === Math.floor(now / windowMs))) + cost <= limit,
  'sliding-log': ({ limit, windowMs }, charges, now, cost) =>
    sum(charges.filter(({ at }) => at > now - windowMs)) + cost <= limit,
  'sliding-counter'({ limit, windowMs }, charges, now, cost) {
    const inWindow = (back) =>
      sum(charges.filter(({ at }) => Math.floor(at / windowMs) === Math.floor(now / windowMs) - back))
    return inWindow(1) * (windowMs - (now % windowMs)) + (inWindow(0) + cost) * windowMs <= limit * windowMs
  },
}

const scenarios = (algorithm) =>
  fc
    .record({
      limit: fc.integer({ min: 1, max: 30 }),
      windowMs: fc.integer({ min: 1, max: 5000 }),
      burst: fc.integer({ min: 1, max: 30 }),
    })
    .map((policy) => ({ ...policy, algorithm, burst: algorithm === 'gcra' ? policy.burst : policy.limit }))
    .chain((policy) =>
      fc.record({
        policy: fc.constant(policy),
        epochMs: fc.constantFrom(0, 1_798_171_200_123),
        calls: fc.array(
          fc.record({
            afterMs: fc.oneof(
              fc.constant(0),
              fc.nat(Math.ceil(policy.windowMs / 4)),
              fc.nat(2 * policy.windowMs),
            ),
            cost: fc.integer({ min: 1, max: policy.burst }),
          }),
          { maxLength: 80, size: 'max' },
        ),
      }),
    )

/** Plays the calls through a gate, showing each decision to `see`. Returns the charges. */
function play({ policy, epochMs, calls }, see = () => {}) {
  let now = epochMs
  const gate = rate({ ...policy, clock: { now: () => now, wall: () => now } })
  const charges = []
  for (const { afterMs, cost } of calls) {
    now += afterMs
    const entry = gate.enter({ cost })
    if (entry.ok) charges.push({ at: now, cost })
    see(
      entry,
      cost,
      (at, units, made = charges) => models[policy.algorithm](policy, made, at, units),
      now,
      charges,
    )
  }
  return charges
}

const holds = (algorithm, property) =>
  fc.assert(fc.property(scenarios(algorithm), property), { seed: 7, numRuns: 150 })

describe.each(Object.keys(models))('%s', (algorithm) => {
  test('decides as the model does', () => {
    holds(algorithm, (scenario) => {
      play(scenario, (entry, cost, fits, now, charges) => {
        expect(entry.ok).toBe(fits(now, cost, entry.ok ? charges.slice(0, -1) : charges))
      })
    })
  })

  test('the same call passes after retryAfterMs, and not 1 ms earlier', () => {
    holds(algorithm, (scenario) => {
      play(scenario, ({ ok, retryAfterMs }, cost, fits, now) => {
        if (!ok)
          expect([fits(now + retryAfterMs - 1, cost), fits(now + retryAfterMs, cost)]).toEqual([false, true])
      })
    })
  })

  test('remaining is the most that fits now, and after resetMs everything does', () => {
    holds(algorithm, (scenario) => {
      play(scenario, ({ budget: { remaining, resetMs } }, _cost, fits, now) => {
        expect([fits(now, remaining), fits(now, remaining + 1)]).toEqual([true, false])
        const { burst } = scenario.policy
        expect([fits(now + resetMs - 1, burst), fits(now + resetMs, burst)]).toEqual([false, true])
      })
    })
  })
})

test('gcra passes at most burst + rate x t in any t', () => {
  holds('gcra', (scenario) => {
    const { limit, windowMs, burst } = scenario.policy
    const charges = play(scenario)
    const over = charges.some((first, i) =>
      charges
        .slice(i)
        .some(
          (last, n) => (sum(charges.slice(i, i + n + 1)) - burst) * windowMs > limit * (last.at - first.at),
        ),
    )
    expect(over).toBe(false)
  })
})

test('sliding-log passes at most the limit in any window', () => {
  holds('sliding-log', (scenario) => {
    const { limit, windowMs } = scenario.policy
    const charges = play(scenario)
    for (const { at: start } of charges) {
      expect(sum(charges.filter(({ at }) => at >= start && at < start + windowMs))).toBeLessThanOrEqual(limit)
    }
  })
})
