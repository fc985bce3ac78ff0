// One replica: 100 requests an hour for each address. Whether the fleet shares that limit is the one `store` line.

import { serve } from '@hono/node-server'
import { Hono } from 'hono'
import { rateLimit, resolveAddress } from 'hono-spillway'
import { redisStore } from 'hono-spillway/redis'
import { Redis } from 'ioredis'

const { REDIS_URL } = process.env
const redis = REDIS_URL ? new Redis(REDIS_URL) : undefined
const store = redis && redisStore(redis, { timeoutMs: 1000 })

const app = new Hono()
app.use(resolveAddress({ trustedProxies: 1 }))
app.use(rateLimit({ name: 'api', limit: 100, windowMs: 3_600_000, store }))
app.get('/', (c) => c.text(`${process.pid}`))

serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 0 }, ({ port }) => console.log(`listening on ${port}`))
