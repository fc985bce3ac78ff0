import { expect, test } from 'vitest'
import {
  breaker,
  guard,
  RefusedError,
  rate,
  retry,
  slots,
  stack,
  TimeoutError,
  timeout,
} from '../../src/index.js'
import { manualClock } from '../../src/testing.js'
import { deferred } from '../support/deferred.js'
import { heldService, recordingGate, refusalOf, reply, scripted, watch } from './support.js'

const missing = new Error('no such row')

test.each([
  ['an output', 'fine', {}, 'ok'],
  ['an error', new Error('down'), {}, 'failed'],
  ['a 500', reply(500), {}, 'failed'],
  ['a 429', reply(429), {}, 'ok'],
  ["an inner gate's refusal", new RefusedError(refusalOf('inner')), {}, 'ignored'],
  ['an output that `failed` names', 'busy', { failed: (output) => output === 'busy' }, 'failed'],
  ['an error that `failedWith` excuses', missing, { failedWith: (error) => error !== missing }, 'ok'],
  ['an output on which `failed` throws', null, { failed: (output) => output.busy }, 'ignored'],
])('%s releases the permit once', async (_name, answer, options, outcome) => {
  const gate = recordingGate()
  await Promise.allSettled([guard(gate, options)(scripted(answer))('x')])
  expect(gate.outcomes).toEqual([outcome])
})

test('a service that throws before it returns a promise releases the permit', async () => {
  const gate = recordingGate()
  await expect(guard(gate)(JSON.parse)('{')).rejects.toThrow(SyntaxError)
  expect(gate.outcomes).toEqual(['failed'])
})

test('a refusal is thrown, and the service is not called', async () => {
  const inner = scripted('sent')
  const send = guard(rate({ name: 'sms', limit: 1, windowMs: 1000, clock: manualClock() }))(inner)
  await send('a')
  const error = await send('b').catch((error) => error)
  expect(error).toBeInstanceOf(RefusedError)
  expect(error.refusal).toMatchObject({ gate: 'sms', reason: 'rate_limited', retryAfterMs: 1000 })
  expect(inner.inputs).toEqual(['a'])
})

test('calls are paced in the unit the provider charges, each key apart', async () => {
  const clock = manualClock()
  const segments = rate({ limit: 4, windowMs: 1000, maxWaitMs: 5000, clock })
  const send = guard(segments, { key: (sms) => sms.from, cost: (sms) => sms.segments })(async () =>
    clock.now(),
  )
  const sent = Promise.all([
    send({ from: 'a', segments: 4 }),
    send({ from: 'a', segments: 1 }),
    send({ from: 'a', segments: 3 }),
    send({ from: 'b', segments: 4 }),
  ])
  await clock.advance(1000)
  expect(await sent).toEqual([0, 250, 1000, 0])
})

test('a key function that finds no key is an error, never a shared budget', async () => {
  const send = guard(recordingGate(), { key: (sms) => sms.from })(scripted('sent'))
  await expect(send({})).rejects.toThrow(/guard: key is undefined/)
})

test('an input that cannot be priced is not retried, and does not open a breaker', async () => {
  const [provider, segments] = [breaker({ failures: 1 }), recordingGate()]
  const priced = guard(segments, { cost: (sms) => sms.text.length })
  const send = stack(retry({ baseMs: 0 }), guard(provider), priced)(scripted('sent'))
  await expect(send({})).rejects.toThrow(TypeError)
  expect(provider.stats()).toMatchObject({ state: 'closed', admitted: 1 })
})

test('a slot stays taken after a timeout until the inner call really ends', async () => {
  const clock = manualClock()
  const pool = slots({ name: 'db', max: 1 })
  const inner = heldService()
  const query = stack(timeout(100, { clock }), guard(pool))(inner)
  const seen = watch(query('slow'))
  await clock.advance(100)
  expect(seen.error).toBeInstanceOf(TimeoutError)
  await expect(query('next')).rejects.toBeInstanceOf(RefusedError)
  inner.calls[0].resolve()
  await clock.advance(0)
  expect(pool.stats().active).toBe(0)
})

test.each([
  ['inside', (gate, limit) => stack(limit, guard(gate))],
  ['outside', (gate, limit) => stack(guard(gate), limit)],
])("%s a timeout, the timeout is a failure and the caller's own abort is not", async (_place, build) => {
  const clock = manualClock()
  const gate = breaker({ failures: 1, clock })
  const hangs = (_input, signal) =>
    new Promise((_, reject) => signal.addEventListener('abort', () => reject(new Error('cancelled'))))
  const call = build(gate, timeout(100, { clock }))(hangs)
  const caller = new AbortController()
  watch(call('x', caller.signal))
  caller.abort(new DOMException('as from AbortSignal.timeout', 'TimeoutError'))
  await clock.advance(0)
  expect(gate.stats()).toMatchObject({ state: 'closed', admitted: 1, active: 0 })
  watch(call('x'))
  await clock.advance(100)
  expect(gate.stats().state).toBe('open')
})

test('a permit that arrives after the caller has left is given back unused', async () => {
  const gate = recordingGate()
  const store = deferred()
  const inner = scripted('sent')
  const caller = new AbortController()
  const call = guard({ enter: () => store.promise })(inner)('x', caller.signal)
  caller.abort('left')
  store.resolve(gate.enter())
  await expect(call).rejects.toBe('left')
  expect([gate.outcomes, inner.inputs]).toEqual([['ignored'], []])
})

test('a caller who has already left is not charged', async () => {
  const gate = recordingGate()
  await expect(guard(gate)(scripted('sent'))('x', AbortSignal.abort('left'))).rejects.toBe('left')
  expect(gate.tickets).toEqual([])
})
