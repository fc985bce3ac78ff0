// One limit across a fleet. Each decision is one atomic step on Redis's own clock.
//
// When it breaks: a call that Redis has not answered within `timeoutMs` is answered by `onFailure`, and is not
// run later. See ../create-store.ts.

import { type Clock, clockOf } from '../../core/clock.js'
import { type Checker, checker } from '../../core/options.js'
import { CompareAndSet } from '../compare-and-set.js'
import { createStore, FAILOVER_OPTIONS, type FailoverOptions, withUpdate } from '../create-store.js'
import type { StoreDriver } from '../driver.js'
import type { Store } from '../store.js'
import { keyPrefix } from '../updates/key-names.js'
import { RedisBudgets } from './budgets.js'
import type { Client } from './clients/client.js'
import { type Ioredis, ioredisClient } from './clients/ioredis.js'
import { type NodeRedis, nodeRedisClient } from './clients/node-redis.js'
import { type BunRedis, bunClient, type Upstash, upstashClient } from './clients/text.js'
import { Connection } from './connection.js'
import { redisLeases } from './leases.js'
import { SCRIPT } from './lua/script.js'
import { Pipeline } from './pipeline.js'
import { scanner } from './scan.js'
import { redisRegisters } from './values.js'

/**
 * An ioredis `Redis` or `Cluster`, what node-redis's `createClient` or `createCluster` returns, a `Redis` of
 * `@upstash/redis`, or `Bun.redis`.
 */
export type RedisClient =
  | { readonly status: string; defineCommand(name: string, definition: { lua: string }): void }
  | { readonly isOpen: boolean; sendCommand(...args: never[]): Promise<unknown> }
  | Upstash
  | BunRedis

export interface RedisStoreOptions extends FailoverOptions {
  /** What every key begins with, after the client's own `keyPrefix`. `spillway` by default. */
  prefix?: string | undefined
  /** How long to wait for Redis before answering by `onFailure`. 250 by default, and 1000 over HTTP. */
  timeoutMs?: number | undefined
}

/** A request may have to look up a host and shake hands first. */
const OVER_HTTP = { timeoutMs: 1000 }

function adapt(check: Checker, client: RedisClient): Client {
  if (typeof client === 'object' && client !== null) {
    if ('defineCommand' in client) return ioredisClient(client as Ioredis, SCRIPT)
    // A pool and a sentinel of node-redis have neither of these.
    if ('sendCommand' in client && ('isPubSubActive' in client || 'masters' in client))
      return nodeRedisClient(client as unknown as NodeRedis, SCRIPT)
    if ('createScript' in client) return upstashClient(client, SCRIPT)
    if ('send' in client && 'connected' in client) return bunClient(client, SCRIPT)
    if ('then' in client) check.fail('the client', client, 'a client and not a promise: await its connect()')
  }
  // A URL may hold a password, so it is not quoted.
  return check.fail(
    'the client',
    typeof client === 'string' ? '…' : client,
    "an ioredis client, such as new Redis(url), one from node-redis's createClient() or createCluster(), a Redis of @upstash/redis, or Bun.redis",
  )
}

function redisDriver(connection: Connection, clock: Clock): StoreDriver {
  const pipeline = new Pipeline(connection, clock)
  const values = new CompareAndSet()
  return {
    name: 'redisStore',
    ...withUpdate((keys, change, call) =>
      values.updateAll(redisRegisters(pipeline, keys, call), keys, change, call),
    ),
    sharded: true,
    hasKeys: scanner(connection),
    budgets: new RedisBudgets(pipeline),
    leases: redisLeases(pipeline),
    partitionOf: (name, key) => (connection.client.addressOf ? connection.nodeOf(keyPrefix(name, key)) : ''),
  }
}

/**
 * Keeps rates, quotas and slots in Redis 6.2 or later, or in a Redis Cluster. It takes a client of ioredis,
 * node-redis, Upstash or Bun, which stays yours to use and to close.
 *
 * @example
 * const store = redisStore(new Redis(process.env.REDIS_URL))
 * app.use(rateLimit({ name: 'api', limit: 100, windowMs: 60_000, store }))
 */
export function redisStore(client: RedisClient, options: RedisStoreOptions = {}): Store {
  const check = checker('redisStore')
  check.known(options, ['prefix', ...FAILOVER_OPTIONS])
  const { prefix = 'spillway', ...failover } = options
  if (typeof prefix !== 'string' || !/^[!-z|~]{1,100}$/.test(prefix)) {
    check.fail('prefix', prefix, '1 to 100 printable ASCII characters, without spaces or braces')
  }
  const clock = clockOf(check, options.clock)
  const connection = new Connection(adapt(check, client), prefix.endsWith(':') ? prefix : `${prefix}:`, clock)
  const timeoutMs = options.timeoutMs ?? ('createScript' in client ? OVER_HTTP.timeoutMs : undefined)
  return createStore(redisDriver(connection, clock), { ...failover, timeoutMs, clock })
}
