// SEEDS=10000 runs more, and FIRST_SEED starts elsewhere, as at one that failed.

import { expect, test } from 'vitest'
import { simulate } from './simulation/simulate.js'

const FIRST = Number(process.env.FIRST_SEED ?? 1)
const SEEDS = Number(process.env.SEEDS ?? 200)

test(`the books are right in ${SEEDS} seeded runs`, { timeout: 30_000 + SEEDS * 300 }, async () => {
  let served = 0
  for (let seed = FIRST; seed < FIRST + SEEDS; seed++)
    served += await simulate(seed, { hasExpiries: seed % 3 === 0 })
  expect(served).toBeGreaterThan(SEEDS * 5)
})
