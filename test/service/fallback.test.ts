import { expect, test } from 'vitest'
import { fallback, RefusedError } from '../../src/service/index.js'
import { refusalOf, reply, scripted } from './support.js'

const down = new Error('down')

test.each([down, new RefusedError(refusalOf('odds'))])('%s is answered by the substitute', async (error) => {
  const { signal } = new AbortController()
  const call = fallback((...given) => given)(scripted(error))
  expect(await call('x', signal)).toEqual([error, 'x', signal])
})

test('an answer, or an error that is no failure, passes through', async () => {
  const layer = fallback(() => 'spare', { failedWith: (error) => error !== down })
  expect((await layer(scripted(reply(404)))('x')).status).toBe(404)
  await expect(layer(scripted(down))('x')).rejects.toBe(down)
})

test('a caller who has left gets no substitute', async () => {
  await expect(fallback(() => 'spare')(scripted(down))('x', AbortSignal.abort())).rejects.toBe(down)
})

test.each([
  ['replaced', () => new Response('spare'), true],
  ['returned', (cause) => cause, false],
  ['rewrapped', (cause) => new Response(cause.body), false],
  ['followed by an error', () => Promise.reject(down), true],
])('a 5xx that is %s is freed only if nobody can read it', async (_name, substitute, freed) => {
  const failure = new Response('busy', { status: 503 })
  await Promise.allSettled([fallback(substitute)(scripted(failure))('x')])
  expect(failure.bodyUsed).toBe(freed)
})
