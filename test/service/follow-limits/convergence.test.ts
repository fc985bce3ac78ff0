import { expect, test } from 'vitest'
import { fixedWindow, SPELLINGS, tokenBucket } from '../../../bench/providers/allowance.js'
import { simulate } from './simulation.js'

const halvesThenDoubles = (second) => (second < 20 || second >= 35 ? 40 : 20)

test.each([
  ['openai', tokenBucket, true, 0.95, 0.005],
  ['anthropic', tokenBucket, true, 0.95, 0.005],
  ['github', fixedWindow, true, 0.95, 0.005],
  ['none', tokenBucket, true, 0.9, 0.02],
  ['retryAfter', tokenBucket, true, 0.85, 0.02],
  ['openai', tokenBucket, false, 0.85, 0.05],
])(
  '%s headers, %o, shared %s: it follows an allowance that halves and doubles',
  async (spelling, allowance, shared, used, refused) => {
    const between = await simulate({
      allowance: allowance(1000),
      spelling: SPELLINGS[spelling],
      perSecond: halvesThenDoubles,
      seconds: 65,
      shared,
    })
    for (const period of [between(10, 20), between(25, 35), between(55, 65)]) {
      expect(period.used).toBeGreaterThan(used)
      expect(period.refused).toBeLessThan(refused)
    }
  },
)

test.each([
  ['a fixed window', () => fixedWindow(1000), true],
  ['a fixed window, with no store', () => fixedWindow(1000), false],
  ['a bucket that refuses bursts', () => tokenBucket(100), true],
])('with waits in whole seconds, it uses 85 in 100 of %s', async (_name, allowance, shared) => {
  const between = await simulate({
    allowance: allowance(),
    spelling: SPELLINGS.retryAfter,
    perSecond: () => 60,
    seconds: 70,
    latencyMs: 50,
    workers: 5,
    shared,
  })
  expect(between(10, 70).used).toBeGreaterThan(0.85)
  expect(between(10, 70).refused).toBeLessThan(0.02)
})

const inWholeSeconds = { spelling: SPELLINGS.retryAfter, latencyMs: 50, workers: 5 }

test('with waits in whole seconds, it is back at 85 in 100 of a window 5 s after that halves', async () => {
  const perSecond = (second) => (second < 15 ? 60 : 30)
  const between = await simulate({ ...inWholeSeconds, allowance: fixedWindow(1000), perSecond, seconds: 35 })
  expect(between(20, 35).used).toBeGreaterThan(0.85)
})

test('the burst that counts a lower limit does not let a long queue loose', async () => {
  const perSecond = (second) => (second < 15 ? 60 : 30)
  const allowance = fixedWindow(1000)
  const between = await simulate({ ...inWholeSeconds, allowance, perSecond, seconds: 22, workers: 100 })
  expect(between(15, 22).refused).toBeLessThan(0.1)
})

test('a minute of nothing but 429s leaves the rate as it was', async () => {
  const perSecond = (second) => (second < 10 || second >= 70 ? 60 : 0)
  const between = await simulate({ ...inWholeSeconds, allowance: fixedWindow(1000), perSecond, seconds: 85 })
  expect(between(75, 85).used).toBeGreaterThan(0.8)
})
