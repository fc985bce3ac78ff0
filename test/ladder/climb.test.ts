import { expect, test } from 'vitest'
import { climb, Outcomes } from '../../src/ladder/climb.js'
import { operatingPoint } from '../../src/ladder/command/operating-point.js'
import { ladderChart, progress, report } from '../../src/ladder/report.js'

/** A second in which `bad` of 100 requests end in `outcome`, and the rest take `latencyMs`. */
function second(latencyMs, bad = 0, outcome = 503) {
  const outcomes = new Outcomes()
  for (let index = 0; index < 100; index++) outcomes.add(index < bad ? outcome : 200, latencyMs)
  return outcomes.summary(1000)
}

const ladderOf = (measure, options?) =>
  climb({ start: 100, max: 10_000, factor: 2, budgetMs: 100, measure, ...options })
const holding = (capacity) => (level) => second(level <= capacity ? 10 : 400)
const levels = (ladder) => ladder.steps.map((step) => step.level)

test('it stops two steps past the knee, narrows in, and operates at 80%', async () => {
  const ladder = await ladderOf(holding(520))
  expect(levels(ladder)).toEqual([100, 200, 400, 500, 600, 800, 1600])
  expect(ladder).toMatchObject({ ending: 'knee', best: { level: 500 }, operatingLevel: 400 })
})

test('one bad step does not end the climb', async () => {
  const ladder = await ladderOf((level) => (level === 200 ? second(400) : holding(800)(level)))
  expect(ladder.best.level).toBe(800)
})

test('it never passes its bound, and says that the knee was not found', async () => {
  const ladder = await ladderOf(holding(Infinity), { max: 333 })
  expect(levels(ladder)).toEqual([100, 200, 333])
  expect(report(ladder, 'tables')).toContain('reached its bound before the knee')
})

test('levels rise however small the factor', async () => {
  expect(levels(await ladderOf(holding(9), { start: 1, max: 4, factor: 1.01 }))).toEqual([1, 2, 3, 4])
})

test.each([
  [second(100, 1), 'ok'],
  [second(100.1), 'too slow'],
  [second(1, 2), 'refusing'],
  [second(1, 100, 'timedOut'), 'timing out'],
  [second(1, 2, 500), 'failing'],
  [new Outcomes().summary(1000), 'nothing measured'],
])('a step is judged by its latency and its successes (%#)', async (measured, verdict) => {
  let written = ''
  const ladder = await ladderOf(() => measured, {
    max: 100,
    ...progress('tables', (text) => (written += text)),
  })
  expect(written).toContain(`100 tables ... ${verdict} (`)
  expect(ladder.operatingLevel).toBe(verdict === 'ok' ? 80 : undefined)
})

test('the generator is blamed only when it was behind on the step that set the limit', async () => {
  const behindFrom = (from) =>
    ladderOf((level) => ({ ...holding(400)(level), generatorBehind: level >= from }))
  expect(report(await behindFrom(401), 'tables')).toContain('The generator itself was the limit')
  expect((await behindFrom(800)).ending).toBe('knee')
})

test('a rate limit is not passed off as capacity', async () => {
  const refusing = async (status) =>
    report(await ladderOf((level) => second(1, level > 200 ? 50 : 0, status)), 'tables')
  expect(await refusing(429)).toContain('a rate limit, not capacity')
  expect(await refusing(503)).not.toContain('rate limit')
  expect(await refusing(502)).toContain('50 x 200, 50 x 502')
})

test('an interruption drops the unfinished step and keeps the rest', async () => {
  const stop = new AbortController()
  const measure = (level) => {
    if (level === 400) stop.abort()
    return second(1)
  }
  const ladder = await ladderOf(measure, { signal: stop.signal })
  expect([ladder.ending, levels(ladder)]).toEqual(['interrupted', [100, 200]])
})

test('a failure keeps the steps before it, or rejects if there are none', async () => {
  const failingFrom = (from) =>
    ladderOf((level) => (level < from ? second(1) : Promise.reject(new Error('gone'))))
  expect(await failingFrom(400)).toMatchObject({ ending: 'failed', failure: 'gone', best: { level: 200 } })
  await expect(failingFrom(0)).rejects.toThrow('gone')
})

test('the report is a table and a conclusion', async () => {
  const ladder = await ladderOf((level) => (level < 400 ? second(12.34) : second(250, 25)), {
    max: 400,
    refinements: 0,
  })
  expect(report(ladder, 'tables').split('\n')).toEqual([
    'tables  offered/s  goodput/s  p50 ms  p99 ms  refused  timed out  failed',
    '   100        100        100    12.3    12.3        0          0       0  ok',
    '   200        100        100    12.3    12.3        0          0       0  ok, highest',
    '   400        100         75     250     250    25.0%          0       0  refusing',
    '',
    'Highest step inside the budget (p99 within 100 ms, 99% succeeding): 200 tables',
    'Operating point, at 80% of that step: 160 tables',
  ])
  expect(ladderChart(ladder, 'tables', 'Poker')).toContain('200 tables inside a p99 of 100 ms')
})

test('the in-flight bound is rate x budget, with room for chance when requests take most of the budget', async () => {
  const at = async (latencyMs) => operatingPoint(await ladderOf(() => second(latencyMs), { max: 500 }))
  expect(await at(10)).toEqual({ ratePerSecond: 400, maxInFlight: 40 })
  expect(await at(90)).toEqual({ ratePerSecond: 400, maxInFlight: 36 + 3 * 6 })
})

test('the in-flight bound allows for slow requests that the median hides', async () => {
  const outcomes = new Outcomes()
  for (let index = 0; index < 100; index++) outcomes.add(200, index < 60 ? 1 : 99)
  const ladder = await ladderOf(() => outcomes.summary(2000), { start: 50, max: 50 })
  // 1.6 are in flight on average, and a bound of rate x budget, 4, would refuse one request in twenty.
  expect(operatingPoint(ladder)).toEqual({ ratePerSecond: 40, maxInFlight: 6 })
})
