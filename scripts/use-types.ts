// Compiled by check-package.sh as a user's library would be: with declarations, which need a name for every
// type that is inferred here, and with exactOptionalPropertyTypes.

import { Hono } from 'hono'
import * as s from 'hono-spillway'
import type { RedisStoreOptions } from 'hono-spillway/redis'
import type { DurableObjectStoreOptions } from 'hono-spillway/workers'

export const limiter = s.rateLimit({ limit: 1, windowMs: 1 })
export const protection = s.protect()
export const health = protection.health()
export const gate = s.rate({ limit: 1, windowMs: 1, maxWaitMs: 1 })
export const entry = gate.enter()
export const bounds = s.fromEnv({}, { rateLimit: { name: 'a', limit: 1, windowMs: 1 } })
export const stacked = s.stack(s.timeout(1), s.retry())
export const app = new Hono().use(limiter).get('/', s.deadline(1), (c) => c.text('ok'))

export const stats = { ...gate.stats() }
export const ofAdmit = (options: s.StackedLimit & s.AdmitAllOptions) => ({ ...options })
export const ofProtect = (options: s.ProtectOptions) => ({ ...options })
export const ofQuota = (options: s.QuotaOptions) => ({ ...options })
export const ofRateLimit = (options: s.RateLimitOptions) => ({ ...options })
export const ofStores = (options: RedisStoreOptions | DurableObjectStoreOptions) => ({ ...options })

export function passOn(clock?: s.Clock, count?: number, failed?: (output: unknown) => boolean): void {
  s.breaker({ clock, failures: count })
  s.retry({ clock, attempts: count, failed })
  s.timeout(1, { clock })
  s.hedge({ afterMs: 1, clock, failed })
  s.retryBudget({ clock, ratio: count })
  s.guard(gate, { cost: count, failed })
}

// @ts-expect-error only the package makes stores
export const store: s.Store = { shared: true, clock: s.memoryStore().clock }
