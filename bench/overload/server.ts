// The server under test, as a child process: `server.mjs <guard>`. Each peer runs on its own framework or, if it
// has none, at the cheapest place it can. `/health` and `/control/*` are outside every guard.

import { createServer, type RequestListener } from 'node:http'
import type { AddressInfo } from 'node:net'
import { getRequestListener } from '@hono/node-server'
import { Hono, type MiddlewareHandler } from 'hono'
import { admit, type Priority, protect, slots } from 'hono-spillway'
import { compute, HANDLERS, query } from './handlers.js'

function honoListener(guard?: MiddlewareHandler): RequestListener {
  const app = new Hono()
  app.get('/health', (c) => c.text('ok'))
  app.get('/control/refuse', (c) => c.text('busy', 503))
  if (guard) app.use(guard)
  app.get('/hello', (c) => c.text('Hello, world'))
  app.post('/upload', async (c) => {
    await c.req.text()
    await query()
    return c.text('ok')
  })
  for (const [path, work] of Object.entries(HANDLERS)) {
    app.get(path, async (c) => {
      await work()
      return c.text('ok')
    })
  }
  return getRequestListener(app.fetch)
}

/** Puts a check before Hono, so that its refusals cost as little as they can. */
function before(
  guard: (...call: [...Parameters<RequestListener>, next: () => void]) => void,
): RequestListener {
  const app = honoListener()
  return (request, response) => {
    if (request.url === '/health') app(request, response)
    else guard(request, response, () => app(request, response))
  }
}

const GUARDS = {
  none: async () => honoListener(),
  protect: async () => honoListener(protect()),
  ranked: async () =>
    honoListener(
      protect({ priority: (c) => c.req.header('priority') as Priority, key: (c) => c.req.header('tenant') }),
    ),
  cap: async () => honoListener(admit(slots({ max: 64 }))),
  async toobusy() {
    const { default: toobusy } = await import('toobusy-js')
    return before((_, response, next) => (toobusy() ? response.writeHead(503).end('busy') : next()))
  },
  async 'overload-protection'() {
    const { default: protection } = await import('overload-protection')
    return before(protection('http', { production: true }))
  },
  async 'under-pressure'(): Promise<RequestListener> {
    const app = (await import('fastify')).default()
    // It has no default threshold, and by default looks once a second, which no client would wait for.
    await app.register(import('@fastify/under-pressure'), { maxEventLoopDelay: 42, sampleInterval: 50 })
    app.get('/hello', () => 'Hello, world')
    app.get('/health', { config: { pressureHandler() {} } }, () => 'ok')
    for (const [path, work] of Object.entries(HANDLERS)) {
      app.get(path, async () => {
        await work()
        return 'ok'
      })
    }
    await app.ready()
    return app.routing
  },
}

export type Guard = keyof typeof GUARDS
export interface Usage {
  cpuMs: number
  heapBytes: number
}

const server = createServer(await GUARDS[process.argv[2] as Guard]())
server.listen(0, '127.0.0.1', () => process.send?.((server.address() as AddressInfo).port))
process.on('disconnect', () => process.exit())
process.on('message', (order: { stallMs?: number; collect?: boolean }) => {
  compute(order.stallMs ?? 0)
  if (order.collect) globalThis.gc?.()
  const { user, system } = process.cpuUsage()
  process.send?.({ cpuMs: (user + system) / 1000, heapBytes: process.memoryUsage().heapUsed } satisfies Usage)
})
