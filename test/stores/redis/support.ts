// What the tests of faults share: a Redis for one test, a store that notes its reports, and a faulty network.

import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { rate } from 'hono-spillway'
import { redisStore } from 'hono-spillway/redis'
import { expect, onTestFinished, vi } from 'vitest'
import { startRedis } from '../../support/redis.js'

export const HOUR = 3_600_000
/** For tests in which Redis always answers, however loaded the machine. */
export const PATIENT = { timeoutMs: 20_000, onFailure: 'closed' }

export async function redisForTest() {
  const server = await startRedis()
  onTestFinished(() => server.close())
  return server
}

/** A store, the states it has reported, and a gate on it that refills too slowly to notice. */
export function replica(client, options = PATIENT, limit = 10) {
  const reports = []
  const store = redisStore(client, { onStatus: (status) => reports.push(status), ...options })
  const gate = rate({ name: 'api', limit, windowMs: 1000 * HOUR, store })
  return { store, gate, reports, states: () => reports.map(({ state }) => state) }
}

export const eventually = (check) => vi.waitFor(check, { timeout: 15_000, interval: 20 })

/** Asks, charging nothing, until the store says that it is back. */
export function recovery({ gate, states }) {
  return eventually(async () => {
    await gate.peek('probe')
    expect(states().at(-1)).toBe('back')
  })
}

/** What Redis itself holds for a key of the gate that `replica` makes. */
export async function remainingIn(server, key, limit = 10) {
  return (await replica(server.connect(), PATIENT, limit).gate.peek(key)).remaining
}

/** A proxy to Redis. After `loseNextReply()` it cuts the connection instead of passing on the next reply. */
export async function lossyProxy(server) {
  let armed = false
  const proxy = createServer((inner) => {
    const outer = connect(server.port, '127.0.0.1')
    const cut = () => [inner.destroy(), outer.destroy()]
    for (const socket of [inner, outer]) socket.on('error', cut).on('close', cut)
    inner.pipe(outer)
    outer.on('data', (chunk) => {
      if (!armed) return inner.write(chunk)
      armed = false
      handle.lost++
      cut()
    })
  }).listen(0, '127.0.0.1')
  await once(proxy, 'listening')
  onTestFinished(() => void proxy.close())
  const handle = {
    port: proxy.address().port,
    lost: 0,
    loseNextReply() {
      armed = true
    },
  }
  return handle
}
