// On Workers a request can die at any moment, and its timers and replies die with it.

import { createStore, lockout } from 'hono-spillway'
import { manualClock } from 'hono-spillway/testing'
import { expect, test, vi } from 'vitest'
import { mapDriver } from './map-driver.js'

vi.mock('../../src/admission/core/runtime.js', () => ({ ON_WORKERS: true }))

test('a request that dies while it asks about old data holds no later one up', async () => {
  const clock = manualClock()
  let isDying = true
  const after = (...args) => (isDying ? () => {} : clock.after(...args))
  const hasKeys = () => (isDying ? new Promise(() => {}) : Promise.resolve(false))
  const driver = { ...mapDriver(clock.now), hasKeys, waitUntil() {} }
  const store = createStore(driver, { clock: { ...clock, after }, onStatus() {} })
  const logins = lockout({ name: 'login', failures: 5, windowMs: 60_000, store })
  logins.peek('ada')
  isDying = false
  await clock.advance(1000)
  const status = logins.peek('ada')
  await clock.advance(1000)
  expect(await status).toEqual({ locked: false, retryAfterMs: 0, failures: 0, remaining: 5, locks: 0 })
})
