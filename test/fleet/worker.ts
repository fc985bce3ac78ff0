// A replica that does as its parent says, and closes its client when the parent lets go of it.

import { rate, slots } from 'hono-spillway'
import { redisStore } from 'hono-spillway/redis'
import { Redis } from 'ioredis'

const client = new Redis(process.argv[2])
const store = redisStore(client, { timeoutMs: 60_000, onFailure: 'closed' })

const gates = { rate, slots }

process.on('message', async ({ kind, options, calls, key }) => {
  const gate = gates[kind]({ ...options, store })
  const entries = await Promise.all(Array.from({ length: calls }, () => gate.enter({ key })))
  process.send(entries.filter(({ ok }) => ok).length)
})
process.once('disconnect', () => client.quit())
process.send('ready')
