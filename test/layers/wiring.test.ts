// Mistakes that would otherwise limit nothing, or the wrong thing, in silence.

import { Hono } from 'hono'
import { every } from 'hono/combine'
import { admit, lockout, memoryStore, permitOf, protect, rate, rateLimit, slots } from 'hono-spillway'
import { manualClock } from 'hono-spillway/testing'
import { describe, expect, test, vi } from 'vitest'
import { appWith, HOUR, items, query, statuses } from '../support/allowances.js'

const ONE = { limit: 1, windowMs: HOUR }

test("an option that is undefined does not hide protect's own", async () => {
  const onRefusal = vi.fn()
  const rateLimit = { ...ONE, dryRun: undefined, onRefusal: undefined, clock: undefined }
  const clock = manualClock()
  const app = appWith(protect({ dryRun: true, onRefusal, clock, rateLimit }))
  expect(await statuses(app, 2)).toEqual([200, 200])
  await clock.advance(HOUR)
  await app.request('/')
  expect(onRefusal).toHaveBeenCalledTimes(1)
})

test.each([() => {}, async () => {}])(
  'an onMissingKey that returns nothing is an error',
  async (onMissingKey) => {
    const app = appWith(rateLimit({ ...ONE, key: query('user'), onMissingKey }))
    expect(await statuses(app, 1)).toEqual([500])
    expect(app.errors[0].message).toMatch(/what onMissingKey returned is undefined; it must be a Response/)
  },
)

test('a lockout that would never hear of a failure is an error', () => {
  const logins = lockout({ name: 'login', failures: 5, windowMs: HOUR, lockMs: [HOUR] })
  expect(() => admit(logins)).toThrow('admit: failed is undefined; it must be given for a lockout')
})

describe('a limit that is made for each request', () => {
  async function errors(middleware, paths) {
    const app = appWith(middleware)
    for (const path of paths) await app.request(path)
    return app.errors.map(({ message }) => message)
  }
  const REMADE = expect.stringMatching(/is being made anew for each request/)
  const tenants = Array.from({ length: 30 }, (_, i) => `/?tenant=${i}`)

  test('is an error from the second request, when a function chooses the gate', async () => {
    const layer = admit(() => rate(ONE))
    expect(await errors(layer, ['/', '/', '/'])).toEqual([REMADE, REMADE])
  })

  test('is an error from the eleventh, when the layer is new too', async () => {
    const remade = (c, next) => rateLimit(ONE)(c, next)
    expect(await errors(remade, Array(12).fill('/'))).toEqual([REMADE, REMADE])
  })

  test('is fine if a store keeps its counts', async () => {
    const store = memoryStore()
    const app = appWith(admit(() => rate({ name: 'kept', ...ONE, store })))
    expect(await statuses(app, 3)).toEqual([200, 429, 429])
  })

  test('is not mistaken for gates or layers that are kept for each tenant', async () => {
    const kept =
      (make, made = {}) =>
      (name) => {
        made[name] ??= make()
        return made[name]
      }
    const tenant = query('tenant')
    const [gateOf, layerOf] = [kept(() => rate(ONE)), kept(() => rateLimit({ ...ONE, key: tenant }))]
    const byGate = admit((c) => gateOf(tenant(c)))
    const byLayer = (c, next) => layerOf(tenant(c))(c, next)
    expect([await errors(byGate, tenants), await errors(byLayer, tenants)]).toEqual([[], []])
  })

  test('nor for slots that are kept for each tenant, which have no key to tell them apart', async () => {
    const layers = tenants.map(() => admit(slots({ max: 2 })))
    const app = appWith((c, next) => layers[c.req.query('tenant')](c, next))
    for (const [i, path] of tenants.entries())
      await app.request(path, {}, { remoteAddr: { hostname: `192.0.2.${i}` } })
    expect(app.errors).toEqual([])
  })

  test('nor for several layers that were combined', async () => {
    const layers = Array.from({ length: 12 }, () => rateLimit({ limit: 9, windowMs: HOUR }))
    expect(await errors(every(...layers), Array(5).fill('/'))).toEqual([])
  })
})

test('a dry run settles as a real run would', async () => {
  const tokens = rate({ limit: 100, windowMs: HOUR, clock: manualClock() })
  const app = appWith(admit(tokens, { key: 'all', cost: 80, dryRun: true }), async (c) => {
    await permitOf(c, tokens).settle(10)
    return c.text('ok')
  })
  await statuses(app, 3)
  expect([tokens.peek('all').remaining, tokens.stats().wouldRefuse]).toEqual([70, {}])
})

test("a proxied response keeps its RateLimit fields, and each layer's are added once", async () => {
  const headers = { ratelimit: '"upstream";r=7;t=9', 'ratelimit-policy': '"upstream";q=8;w=9' }
  const app = new Hono()
    .use(rateLimit({ name: 'outer', ...ONE }), rateLimit({ name: 'inner', ...ONE }))
    .get('/', () => new Response('ok', { headers }))
  const response = await app.request('/')
  for (const field of Object.keys(headers)) {
    expect(items(response, field).map(([name]) => name)).toEqual(['upstream', 'outer', 'inner'])
  }
})
