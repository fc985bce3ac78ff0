// One replica. It runs its build's clients against every provider, each pair on a path and an allowance of its own.

import { Agent, get } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import Bottleneck from 'bottleneck'
import { fetchWith, followLimits, retry } from 'hono-spillway'
import { redisStore } from 'hono-spillway/redis'
import { Redis } from 'ioredis'
import { FULL_RATE, GROUPS, type Group, PROVIDERS, REPLICAS, SECONDS, WORKERS } from './plan.js'

const [origin, redisPort, startAt, ownBuild, group] = process.argv.slice(2)
const CLIENTS = GROUPS[group as Group]
const store = redisStore(new Redis(Number(redisPort), '127.0.0.1'))

const agent = new Agent({ keepAlive: true })

/** The global `fetch` at 1,200 calls a second fills two cores, and the clients would be measured by who gets the CPU. */
function lightFetch({ url }: Request): Promise<Response> {
  return new Promise((resolve, reject) => {
    get(url, { agent }, (answer) => {
      const headers = answer.resume().headers as Record<string, string>
      resolve(new Response(null, { status: answer.statusCode, headers }))
    }).on('error', reject)
  })
}

const MAKE: Record<(typeof CLIENTS)[number]['kind'], (name: string) => (url: string) => Promise<Response>> = {
  shared: (name) => fetchWith({ fetch: lightFetch }, followLimits({ name, store })),
  alone: () => fetchWith({ fetch: lightFetch }, followLimits()),
  bottleneck() {
    const limiter = new Bottleneck({ minTime: (1000 * REPLICAS) / FULL_RATE })
    return (url) => limiter.schedule(() => fetch(url))
  },
  retries: () => fetchWith(retry({ attempts: 6, budget: false })),
}

async function work(api: (url: string) => Promise<Response>, url: string, until: number): Promise<void> {
  while (Date.now() < until) {
    await api(url).then(
      (response) => response.arrayBuffer(),
      (error) => (error.name === 'RefusedError' ? undefined : Promise.reject(error)),
    )
  }
}

/** Runs every pair with a new client. */
function runAll(name: string, until: number): Promise<unknown> {
  const workers = PROVIDERS.flatMap((_, p) =>
    CLIENTS.flatMap(({ kind, build }, c) => {
      if (build !== ownBuild) return []
      const api = MAKE[kind](`${name}-${p}-${c}`)
      return Array.from({ length: WORKERS }, () => work(api, `${origin}/${name}/${p}/${c}`, until))
    }),
  )
  return Promise.all(workers)
}

// Opens the connections and warms the JIT, on allowances of their own.
await runAll('warm-up', Number(startAt) - 2500)
await sleep(Math.max(0, Number(startAt) - Date.now()))
void runAll('limited', Infinity)
await sleep(SECONDS * 1000)
process.exit()
