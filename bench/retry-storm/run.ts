// A retry storm: steady calls to a loopback server that answers every one with 503. The server counts what
// reaches it. Each policy has a client and a path of its own, so all run side by side through the same outage.

import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { breaker, fetchWith, guard, RefusedError, retry } from 'hono-spillway'
import { markdownTable } from '../support/table.js'

const CALLS_PER_SECOND = 100
/** One whole window of the default budget, which is what it bounds. */
const SECONDS = 10
const CALLS = CALLS_PER_SECOND * SECONDS
const attempts = 4

const policies = Object.entries({
  'No retries': fetchWith(),
  '3 retries, no budget': fetchWith(retry({ attempts, budget: false })),
  '3 retries, default budget': fetchWith(retry({ attempts })),
  '3 retries, default budget, breaker': fetchWith(retry({ attempts }), guard(breaker())),
}).map(([name, api], index) => ({ name, api, path: `/${index}`, received: 0, waitsMs: [] as number[] }))

const server = createServer((request, response) => {
  const policy = policies.find(({ path }) => path === request.url)
  if (policy) policy.received++
  response.writeHead(503).end()
}).listen(0, '127.0.0.1')
await once(server, 'listening')
const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`

async function call({ api, path, waitsMs }: (typeof policies)[number]): Promise<void> {
  const began = performance.now()
  try {
    await (await api(origin + path)).arrayBuffer()
  } catch (error) {
    if (!(error instanceof RefusedError)) throw error
  }
  waitsMs.push(performance.now() - began)
}

// Open loop: each call starts on schedule, however the earlier ones fare.
const calls: Promise<void>[] = []
const start = performance.now()
for (let i = 0; i < CALLS; i++) {
  await sleep(Math.max(0, start + (i * 1000) / CALLS_PER_SECOND - performance.now()))
  calls.push(...policies.map(call))
}
await Promise.all(calls)
server.close()
server.closeAllConnections()

console.log(`${CALLS_PER_SECOND} calls a second for ${SECONDS} s to a server that always answers 503:\n`)
const head = ['Policy', 'Requests received', 'Per second of calls', 'Per call', 'Median time to fail']
const rows = policies.map(({ name, received, waitsMs }) => {
  const medianMs = waitsMs.toSorted((a, b) => a - b)[CALLS / 2] ?? Number.NaN
  return [
    name,
    received,
    (received / SECONDS).toFixed(0),
    (received / CALLS).toFixed(2),
    `${medianMs.toFixed(1)} ms`,
  ]
})
console.log(markdownTable(head, rows))
