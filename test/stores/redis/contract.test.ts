import { afterAll, beforeAll, describe } from 'vitest'
import { redisStore } from '../../../src/redis.js'
import { lacks } from '../../support/programs.js'
import { startCluster, startRedis } from '../../support/redis.js'
import { storeContract } from '../contract.js'
import { onClock } from './on-clock.js'

describe.skipIf(lacks('redis-server')).each([
  ['one Redis', startRedis],
  ['a Redis Cluster', startCluster],
])('the store on %s', (_, start) => {
  const redis = {}
  beforeAll(async () => {
    redis.server = await start()
    redis.client = redis.server.connect({ keyPrefix: 'app:' })
  })
  afterAll(() => redis.server.close())

  storeContract((clock) => redisStore(onClock(redis.client, clock), { clock, onFailure: 'closed' }))
})
