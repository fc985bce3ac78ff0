// The server under test, as a child process: `server.mjs <guard> <settings>`. Each peer runs on its own framework or, if it
// has none, at the cheapest place it can. `/health` and `/control/*` are outside every guard.

import { once } from 'node:events'
import { createServer, type RequestListener } from 'node:http'
import type { AddressInfo } from 'node:net'
import { getRequestListener } from '@hono/node-server'
import { Hono, type MiddlewareHandler } from 'hono'
import {
  admit,
  type Gate,
  type Priority,
  type ProtectOptions,
  protect,
  type Stats,
  slots,
} from 'hono-spillway'
import { type App, compute, HANDLERS, query } from './handlers.js'
import type { Dependencies } from './real/dependencies.js'

export interface Settings {
  /** Serves the real app, and not the synthetic handlers. */
  real?: Dependencies
  /** Makes `/checkout` critical. */
  priority?: true
  /** Tells tRPC's procedures apart. */
  route?: true
  /** For the guard `tuned`. */
  cap?: number
}

const settings: Settings = JSON.parse(process.argv[3] as string)
const { handlers, queues }: App = settings.real
  ? (await import('./real/app.js')).realApp(settings.real)
  : { handlers: HANDLERS }
const causes: Record<string, number> = {}
let gates: readonly Gate[] = []

function protection(options: ProtectOptions = {}): RequestListener {
  if (settings.priority) options.priority = (c) => (c.req.path === '/checkout' ? 'critical' : 'normal')
  if (settings.route) options.route = (c) => c.req.path
  const layer = protect(options)
  gates = layer.gates
  for (const gate of gates) {
    gate.watchRefusals?.(({ cause = gate.name }) => {
      causes[cause] = (causes[cause] ?? 0) + 1
    })
  }
  return honoListener(layer)
}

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
  for (const [path, work] of Object.entries(handlers)) {
    app.get(path, async (c) => {
      const answer = (await work(c.req)) ?? 'ok'
      return typeof answer === 'string' ? c.text(answer) : (answer as Response)
    })
  }
  return getRequestListener(app.fetch)
}

/** The least that can shed: a cap that someone has chosen, four starts in each turn of the loop, and a constant 503. */
function fixedCap(max: number): MiddlewareHandler {
  const waiting: (() => void)[] = []
  let inFlight = 0
  function startSome(): void {
    for (const start of waiting.splice(0, 4)) start()
    if (waiting.length > 0) setImmediate(startSome)
  }
  return async (c, next) => {
    if (inFlight >= max) return c.text('busy', 503)
    inFlight++
    await new Promise<void>((start) => waiting.push(start) === 1 && setImmediate(startSome))
    await next()
    inFlight--
  }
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
  protect: async () => protection(),
  /** Compiled with the last release. */
  released: async () => protection(),
  declared: async () => protection({ queues }),
  ranked: async () =>
    protection({ priority: (c) => c.req.header('priority') as Priority, key: (c) => c.req.header('tenant') }),
  cap: async () => honoListener(admit(slots({ max: 64 }))),
  tuned: async () => honoListener(fixedCap(settings.cap as number)),
  async toobusy() {
    const { default: toobusy } = await import('toobusy-js')
    return before((_, response, next) => (toobusy() ? response.writeHead(503).end('busy') : next()))
  },
  async 'overload-protection'() {
    const { default: peer } = await import('overload-protection')
    return before(peer('http', { production: true }))
  },
  async 'under-pressure'(): Promise<RequestListener> {
    const app = (await import('fastify')).default()
    // It has no default threshold, and by default looks once a second, which no client would wait for.
    await app.register(import('@fastify/under-pressure'), { maxEventLoopDelay: 42, sampleInterval: 50 })
    app.get('/hello', () => 'Hello, world')
    app.get('/health', { config: { pressureHandler() {} } }, () => 'ok')
    for (const [path, work] of Object.entries(handlers)) {
      app.get(path, async (request) => (await work(request)) ?? 'ok')
    }
    await app.ready()
    return app.routing
  },
}

export type Guard = keyof typeof GUARDS
export interface Usage {
  cpuMs: number
  heapBytes: number
  /** How many refusals named each cause. */
  causes: Record<string, number>
  /** The shedder's last changes, with their reasons. */
  changes: NonNullable<Stats['changes']>
}

async function listen(listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, '127.0.0.1')
  await once(server, 'listening')
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`
}

process.send?.([await listen(await GUARDS[process.argv[2] as Guard]()), await listen(honoListener())])
process.on('disconnect', () => process.exit())
process.on('message', (order: { stallMs?: number; collect?: boolean }) => {
  compute(order.stallMs ?? 0)
  if (order.collect) globalThis.gc?.()
  const { user, system } = process.cpuUsage()
  process.send?.({
    cpuMs: (user + system) / 1000,
    heapBytes: process.memoryUsage().heapUsed,
    causes,
    changes: gates.flatMap((gate) => gate.stats().changes ?? []),
  } satisfies Usage)
})
