import { once } from 'node:events'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { Connection } from '../../../src/admission/stores/redis/connection.js'
import { stem } from '../../../src/admission/stores/redis/key-names.js'
import { lacks } from '../../support/programs.js'
import { startCluster } from '../../support/redis.js'
import { HOSTILE_KEYS } from '../contract.js'
import { PATIENT, recovery, replica } from './support.js'

describe.skipIf(lacks('redis-server'))('on a cluster', () => {
  const redis = {}
  beforeAll(async () => {
    redis.cluster = await startCluster()
  })
  afterAll(() => redis.cluster.close())

  test('keys spread over the nodes even if they share a hash tag, and we know where each is', async () => {
    const client = redis.cluster.connect({ lazyConnect: true })
    const { gate } = replica(client, { ...PATIENT, prefix: 'spread' })
    const keys = [...Array.from({ length: 60 }, (_, i) => `}{same}${i}`), ...HOSTILE_KEYS.slice(0, 20)]
    for (const entry of await Promise.all(keys.map((key) => gate.enter({ key })))) expect(entry.ok).toBe(true)
    const connection = new Connection(client, '')
    for (const { admin, port } of redis.cluster.nodes) {
      const held = await admin.keys('spread:*:gcra')
      expect(held.filter((key) => key.includes('same')).length).toBeGreaterThan(10)
      expect(new Set(held.map((key) => connection.nodeOf(key)))).toEqual(new Set([`127.0.0.1:${port}`]))
    }
  })

  test("an auto-pipelining client serves the store and the user's commands of the same turn", async () => {
    const client = redis.cluster.connect({ enableAutoPipelining: true, keyPrefix: 'piped:' })
    const { gate } = replica(client)
    const keys = [...'abcdefghij']
    for (const remaining of [9, 8]) {
      const [entries] = await Promise.all([
        Promise.all(keys.map((key) => gate.enter({ key }))),
        ...keys.map((key) => client.get(key)),
      ])
      expect(entries.map(({ budget }) => budget?.remaining)).toEqual(keys.map(() => remaining))
      for (const { admin } of redis.cluster.nodes) await admin.script('FLUSH')
    }
  })

  test('a cluster that is away before the client has met its nodes is reported back', async () => {
    const [seed] = redis.cluster.nodes
    seed.freeze()
    const own = replica(redis.cluster.connect(), { onFailure: 'closed' })
    expect((await own.gate.enter()).reason).toBe('store_unavailable')
    seed.thaw()
    await recovery(own)
  })

  test('a frozen node is away by itself, and charges nothing on the thaw', async () => {
    const client = redis.cluster.connect()
    await once(client, 'ready')
    const own = replica(client, { onFailure: 'closed', timeoutMs: 500 })
    const nodeOf = (key) => new Connection(client, '').nodeOf(stem('api', key))
    const frozen = redis.cluster.nodes.find(({ port }) => nodeOf('probe').endsWith(`:${port}`))
    const elsewhere = [...'abcdefghij'].find((key) => nodeOf(key) !== nodeOf('probe'))
    for (const key of ['probe', elsewhere]) await own.gate.enter({ key })

    frozen.freeze()
    expect((await own.gate.enter({ key: 'probe' })).reason).toBe('store_unavailable')
    expect((await own.gate.enter({ key: elsewhere })).budget.remaining).toBe(8)
    expect(own.states()).toEqual(['away'])
    frozen.thaw()
    await recovery(own)
    expect((await own.gate.peek('probe')).remaining).toBe(9)
  })
})
