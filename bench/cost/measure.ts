// One subject on one workload, in a process of its own: `node --expose-gc measure.mjs <workload> <subject>`.

import { MemoryStore, type Options } from 'express-rate-limit'
import { Hono } from 'hono'
import { rateLimiter } from 'hono-rate-limiter'
import { memoryStore, rate, rateLimit } from 'hono-spillway'
import { RateLimiterMemory } from 'rate-limiter-flexible'
import { manualClock } from '../../src/testing.js'

const MILLION = 1_000_000
const HOUR_MS = 3_600_000
/** The loop turns after this many decisions, so that clean-up on timers runs and is paid for. */
const BATCH = 1000

/** Decides for `keys[from]` up to `keys[to]`, each library as its users call it. Returns how many passed. */
type Decider = (keys: string[], from: number, to: number) => number | Promise<number>

const deciders: Record<string, (limit: number, windowMs: number) => Decider> = {
  spillway(limit, windowMs) {
    const gate = rate({ limit, windowMs, store: memoryStore({ maxKeys: 2 * MILLION }) })
    return (keys, from, to) => {
      let passed = 0
      for (let i = from; i < to; i++) {
        const entry = gate.enter({ key: keys[i] })
        if (entry.ok && entry.budget.remaining >= 0) passed++
      }
      return passed
    }
  },
  'rate-limiter-flexible'(points, windowMs) {
    const limiter = new RateLimiterMemory({ points, duration: windowMs / 1000 })
    return async (keys, from, to) => {
      let passed = 0
      for (let i = from; i < to; i++)
        if ((await limiter.consume(keys[i] as string)).remainingPoints >= 0) passed++
      return passed
    }
  },
  'express-rate-limit'(limit, windowMs) {
    const store = new MemoryStore()
    store.init({ windowMs } as Options)
    return async (keys, from, to) => {
      let passed = 0
      for (let i = from; i < to; i++)
        if ((await store.increment(keys[i] as string)).totalHits <= limit) passed++
      return passed
    }
  },
}

/** Distinct addresses in no order, as flat strings like those a socket gives. */
function address(index: number): string {
  const n = Math.imul(index + 1, 0x9e3779b1)
  return Buffer.from(`${n >>> 24}.${(n >>> 16) & 255}.${(n >>> 8) & 255}.${n & 255}`).toString('latin1')
}

function addresses(count: number): string[] {
  return Array.from({ length: count }, (_, i) => address(i))
}

async function decisionsPerSecond(decide: Decider, keys: string[], passes: number): Promise<number> {
  let passed = 0
  const began = performance.now()
  for (let pass = 0; pass < passes; pass++) {
    for (let from = 0; from < keys.length; from += BATCH) {
      passed += await decide(keys, from, from + BATCH)
      await new Promise(setImmediate)
    }
  }
  if (passed !== keys.length * passes) throw new Error(`only ${passed} passed`)
  return (1000 * passed) / (performance.now() - began)
}

async function memoryInUse(): Promise<number> {
  for (let i = 0; i < 3; i++) {
    globalThis.gc?.()
    await new Promise((resolve) => setTimeout(resolve, 20))
  }
  const { heapUsed, arrayBuffers } = process.memoryUsage()
  return heapUsed + arrayBuffers
}

const decider = (subject: string, limit: number, windowMs: number): Decider =>
  (deciders[subject] as (typeof deciders)[string])(limit, windowMs)

const workloads: Record<string, (subject: string) => Promise<number>> = {
  async hot(subject) {
    const [decide, keys] = [decider(subject, MILLION, HOUR_MS), addresses(1000)]
    await decisionsPerSecond(decide, keys, 300)
    return decisionsPerSecond(decide, keys, 3000)
  },

  million: (subject) => decisionsPerSecond(decider(subject, 10, HOUR_MS), addresses(MILLION), 2),

  churn: (subject) => decisionsPerSecond(decider(subject, 1, 50), addresses(MILLION), 1),

  async bytes(subject) {
    const [decide, keys] = [decider(subject, 10, HOUR_MS), addresses(MILLION)]
    const before = await memoryInUse()
    await decisionsPerSecond(decide, keys, 1)
    const after = await memoryInUse()
    await decide(keys, 0, 1)
    return (after - before) / MILLION
  },

  /** The slowest single decision while a full table of a million expired keys is replaced by new ones. */
  async pause() {
    const clock = manualClock()
    const gate = rate({ limit: 1, windowMs: HOUR_MS, store: memoryStore({ maxKeys: MILLION, clock }) })
    for (let i = 0; i < MILLION; i++) gate.enter({ key: address(i) })
    await clock.advance(HOUR_MS)
    await memoryInUse()
    let longestMs = 0
    for (let i = MILLION; i < 2 * MILLION; i++) {
      const key = address(i)
      const began = performance.now()
      if (!gate.enter({ key }).ok) throw new Error('a newcomer was refused')
      longestMs = Math.max(longestMs, performance.now() - began)
    }
    return longestMs
  },

  async fetch(subject) {
    const numbers = { limit: MILLION, windowMs: HOUR_MS }
    const key = (c: { req: { header(name: string): string | undefined } }): string =>
      c.req.header('x-key') as string
    const app = new Hono()
    if (subject === 'spillway') app.use(rateLimit({ ...numbers, key }))
    else app.use(rateLimiter({ ...numbers, keyGenerator: key, standardHeaders: 'draft-7' }))
    app.get('/', (c) => c.text('Hello'))
    const keys = addresses(1000)
    const requests = keys.map((text) => new Request('http://localhost/', { headers: { 'x-key': text } }))
    const decide: Decider = async (_, from, to) => {
      let passed = 0
      for (let i = from; i < to; i++)
        if ((await app.fetch(requests[i] as Request)).headers.has('ratelimit')) passed++
      return passed
    }
    await decisionsPerSecond(decide, keys, 20)
    return decisionsPerSecond(decide, keys, 50)
  },
}

const [workload = '', subject = ''] = process.argv.slice(2)
console.log(await workloads[workload]?.(subject))
process.exit()
