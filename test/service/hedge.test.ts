import { getEventListeners } from 'node:events'
import { expect, test } from 'vitest'
import { hedge, RefusedError, retry, retryBudget, stack } from '../../src/service/index.js'
import { manualClock } from '../../src/testing.js'
import { heldService, refusalOf, scripted, URL, watch } from './support.js'

function start(input = 'x', budgetOptions = {}) {
  const clock = manualClock()
  const inner = heldService()
  const caller = new AbortController()
  const budget = retryBudget({ clock, ...budgetOptions })
  const seen = watch(hedge({ afterMs: 100, budget, clock })(inner)(input, caller.signal))
  const leftBehind = () => clock.timers + getEventListeners(caller.signal, 'abort').length
  return { clock, calls: inner.calls, caller, budget, seen, leftBehind }
}

test.each([
  ['resolve', { output: 'early' }],
  ['reject', { error: 'early' }],
])('a call that ends early by %s is not hedged', async (end, expected) => {
  const { clock, calls, seen, leftBehind } = start()
  await clock.advance(99)
  calls[0][end]('early')
  await clock.advance(0)
  expect([seen, calls.length, leftBehind()]).toEqual([expected, 1, 0])
})

test.each([0, 1])(
  'when call %d wins, only the other is aborted, and its response is freed',
  async (winner) => {
    const { clock, calls, seen, budget, leftBehind } = start(new Request(URL))
    await clock.advance(100)
    const [won, lost] = [new Response('won'), new Response('lost')]
    calls[winner].resolve(won)
    await clock.advance(0)
    expect(seen.output).toBe(won)
    expect([calls[winner].signal.aborted, calls[1 - winner].signal.aborted, leftBehind()]).toEqual([
      false,
      true,
      0,
    ])
    calls[1 - winner].resolve(lost)
    await clock.advance(1000)
    expect([won.bodyUsed, lost.bodyUsed, calls.length]).toEqual([false, true, 2])
    expect(budget.stats()).toMatchObject({ calls: 1, retries: 1 })
  },
)

test.each([
  [[503, 200], 200],
  [[429, 200], 200],
  [['error', 200], 200],
  [[503, 'error'], 503],
  [[500, 503], 503],
])('a quick failure does not win: %j gives %d', async (answers, status) => {
  const { clock, calls, seen } = start()
  await clock.advance(100)
  const responses = answers.map((status) => status !== 'error' && new Response('body', { status }))
  for (const [i, response] of responses.entries()) {
    if (response) calls[i].resolve(response)
    else calls[i].reject(new Error('down'))
    await clock.advance(1)
  }
  expect(seen.output.status).toBe(status)
  for (const response of responses.filter(Boolean)) expect(response.bodyUsed).toBe(response !== seen.output)
})

test.each(['POST', 'PUT', 'PATCH', 'DELETE'])('a %s is never duplicated, even with a key', async (method) => {
  const { clock, calls } = start(new Request(URL, { method, headers: { 'idempotency-key': 'k' } }))
  await clock.advance(10_000)
  expect(calls.length).toBe(1)
})

test('a spent budget leaves the first call to finish alone', async () => {
  const { clock, calls, seen, budget } = start('x', { minPerSecond: 0 })
  await clock.advance(1000)
  calls[0].resolve('slow')
  await clock.advance(0)
  expect([seen.output, calls.length, budget.stats().denied]).toEqual(['slow', 1, 1])
})

test('a second call that is refused locally costs nothing and hides nothing', async () => {
  const { clock, calls, seen, budget } = start()
  await clock.advance(100)
  calls[1].reject(new RefusedError(refusalOf('local')))
  await clock.advance(1)
  calls[0].reject('down')
  await clock.advance(0)
  expect([seen.error, budget.stats().retries]).toEqual(['down', 0])
})

test("the caller's abort reaches both calls", async () => {
  const { clock, calls, caller, seen, leftBehind } = start()
  await clock.advance(100)
  caller.abort('left')
  for (const call of calls) call.reject(call.signal.reason)
  await clock.advance(0)
  expect(calls.map((call) => call.signal.reason)).toEqual(['left', 'left'])
  expect([seen.error, leftBehind()]).toEqual(['left', 0])
})

test('a budget shared with retry counts each call once', async () => {
  const budget = retryBudget()
  await stack(retry({ budget }), hedge({ afterMs: 100, budget }))(scripted('fine'))('x')
  expect(budget.stats().calls).toBe(1)
})
