// Every number of the API. To share the budgets between replicas and keep them over a restart, pass a
// `redisStore`.

import { quota, rate, type Store, slots } from 'hono-spillway'

const MINUTE = 60_000

export function createLimits(store: Store) {
  // Gates with one name in one store keep one count, so what was spent carries over a change of plan.
  const plan = (perMinute: number, perDay: number, tokensPerMonth: number) => ({
    pace: rate({ name: 'key', limit: perMinute, windowMs: MINUTE, store }),
    daily: quota({ name: 'daily', limit: perDay, period: 'day', store }),
    tokens: quota({ name: 'tokens', limit: tokensPerMonth, period: 'month', store }),
  })

  return {
    address: rate({ name: 'address', limit: 1200, windowMs: MINUTE, store }),
    plans: { free: plan(10, 100, 1000), pro: plan(600, 50_000, 1_000_000) },
    streams: slots({ name: 'streams', max: 500, maxPerKey: 2 }),
    loginsByAddress: rate({ name: 'login-address', limit: 20, windowMs: 15 * MINUTE, store }),
    loginsByAccount: rate({ name: 'login-account', limit: 5, windowMs: 15 * MINUTE, store }),
  }
}
