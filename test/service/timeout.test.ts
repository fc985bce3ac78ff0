import { getEventListeners } from 'node:events'
import { expect, test } from 'vitest'
import { TimeoutError, timeout } from '../../src/service/index.js'
import { manualClock } from '../../src/testing.js'
import { heldService, watch } from './support.js'

function start() {
  const clock = manualClock()
  const inner = heldService()
  const caller = new AbortController()
  const seen = watch(timeout(2000, { clock })(inner)('x', caller.signal))
  const leftBehind = () => clock.timers + getEventListeners(caller.signal, 'abort').length
  return { clock, call: inner.calls[0], caller, seen, leftBehind }
}

test('it answers on time and aborts the inner call, even one that ignores its signal', async () => {
  const { clock, call, seen, leftBehind } = start()
  await clock.advance(1999)
  expect(seen).toEqual({})
  await clock.advance(1)
  expect(seen.error).toBeInstanceOf(TimeoutError)
  expect(call.signal.reason).toBe(seen.error)
  expect(leftBehind()).toBe(0)
})

test.each([
  ['resolve', { output: 'done' }],
  ['reject', { error: 'done' }],
])('a call that ends in time by %s is never aborted', async (end, expected) => {
  const { clock, call, seen, leftBehind } = start()
  call[end]('done')
  await clock.advance(0)
  expect(leftBehind()).toBe(0)
  await clock.advance(10_000)
  expect([seen, call.signal.aborted]).toEqual([expected, false])
})

test("the caller's abort ends the call with the caller's reason", async () => {
  const { clock, call, caller, seen, leftBehind } = start()
  caller.abort('left')
  await clock.advance(0)
  expect([seen.error, call.signal.reason, leftBehind()]).toEqual(['left', 'left', 0])
})

test('a caller who has already left starts nothing', async () => {
  const inner = heldService()
  await expect(timeout(10)(inner)('x', AbortSignal.abort('left'))).rejects.toBe('left')
  expect(inner.calls).toEqual([])
})

test('a response that comes too late is freed', async () => {
  const { clock, call } = start()
  await clock.advance(2000)
  const late = new Response('late')
  call.resolve(late)
  await clock.advance(0)
  expect(late.bodyUsed).toBe(true)
})
