// Run by check-package.sh in a project that has installed the package and nothing of the checkout.

import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { promisify } from 'node:util'
import { serve } from '@hono/node-server'
import { Hono } from 'hono'
import { protect, rateLimit } from 'hono-spillway'
import { redisStore } from 'hono-spillway/redis'
import { manualClock } from 'hono-spillway/testing'

const app = new Hono()
  .use(protect())
  .get('/once', rateLimit({ limit: 1, windowMs: 1000, clock: manualClock() }), (c) => c.text('ok'))
  .get('/', (c) => c.text('ok'))
const server = serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 0 })
await once(server, 'listening')
const url = `http://127.0.0.1:${server.address().port}/`

assert.equal((await fetch(`${url}once`)).status, 200)
assert.equal((await fetch(`${url}once`)).status, 429)
assert.throws(() => redisStore(undefined), /redisStore/)
for (const name of ['ioredis', 'ws', 'pokersolver', 'valibot']) {
  assert(!existsSync(`node_modules/${name}`), `${name} was installed for a library user`)
}

const flags = ['--max-rate', '100', '--step-ms', '1500', '--budget-ms', '500']
const { stdout } = await promisify(execFile)('node_modules/.bin/spillway', ['ladder', url, ...flags])
assert.match(stdout, /SPILLWAY_REQUESTS_MAX_IN_FLIGHT=\d+/)
server.close()
server.closeAllConnections()
