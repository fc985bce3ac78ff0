import { Hono } from 'hono'
import { expect, test, vi } from 'vitest'
import { sessionBody } from '../../../src/app/server/bodies.js'
import { sessions } from '../../../src/app/server/session.js'

// Hono takes hold of the function as it loads, so the spy must be there first.
const decode = vi.hoisted(() => vi.spyOn(globalThis, 'decodeURIComponent'))

const session = sessions({ secret: 'x'.repeat(32) })
const app = new Hono()
  .post('/', sessionBody, session.start)
  .get('/', session.required, (c) => c.text(c.var.guest.name))

test('a name comes back from its cookie as it was given', async () => {
  const name = 'Zoë; 100%'
  const headers = { 'content-type': 'application/json' }
  const started = await app.request('/', { method: 'POST', headers, body: JSON.stringify({ name }) })
  const [cookie] = started.headers.get('set-cookie').split(';')
  expect(await (await app.request('/', { headers: { cookie } })).text()).toBe(name)
})

test('a 16 KB cookie of broken escapes is no session, and is not decoded piece by piece', async () => {
  decode.mockClear()
  const response = await app.request('/', { headers: { cookie: `sid=${'%e0a'.repeat(3900)}` } })
  expect((await response.json()).code).toBe('no_session')
  expect(decode.mock.calls.length).toBeLessThanOrEqual(2)
})
