// node-redis 4 to 6, from `createClient` or `createCluster`. Only `sendCommand` is used, so the client is not
// changed, and its own type mapping and client-side cache do not apply.

import { decode } from '../steps.js'
import { type Client, type Emitter, packed, scriptOn } from './client.js'

export interface NodeRedis extends Emitter {
  readonly isOpen: boolean
  /** A cluster has it only from version 6. */
  readonly isReady?: boolean
  /** `sendCommand` does not apply the `keyPrefix` option, and on a cluster only this getter shows it. */
  readonly _keyPrefix?: string | Buffer
  readonly slots?: { master: { address: string } }[]
  readonly masters?: unknown[]
  nodeClient(node: unknown): NodeRedis | Promise<NodeRedis>
  sendCommand(...args: unknown[]): Promise<Buffer>
}

/** A reply this long answers a large batch. */
const LONG_REPLY_BYTES = 1024

const nextTurn = (): Promise<void> => new Promise((resolve) => setImmediate(resolve))

/**
 * node-redis writes only at the end of a loop turn. If every reply that arrived were handled first, Redis would
 * idle meanwhile, and then we would. So after a long one, the next waits until what it led to has been written.
 */
function pacer(): (reply: Buffer) => Buffer | Promise<Buffer> {
  let last: Promise<void> | undefined
  return (reply) => {
    const before = last
    if (reply.length >= LONG_REPLY_BYTES) {
      const written: Promise<void> = Promise.resolve(before)
        .then(nextTurn)
        .then(nextTurn)
        .then(() => {
          if (last === written) last = undefined
        })
      last = written
    }
    return before ? before.then(() => reply) : reply
  }
}

export function nodeRedisClient(redis: NodeRedis, script: string): Client {
  const isCluster = 'masters' in redis
  const keyPrefix = `${redis._keyPrefix ?? ''}`
  // Version 4 reads the first. 36 is `$`, which marks a bulk string in Redis's protocol.
  const asBytes = { returnBuffers: true, typeMapping: { 36: Buffer } }
  const send = (command: (string | Buffer)[]): Promise<Buffer> =>
    isCluster ? redis.sendCommand(command[3], false, command, asBytes) : redis.sendCommand(command, asBytes)
  const run = scriptOn(script, send)
  const pace = pacer()

  return {
    keyPrefix,
    script,
    socket: {
      emitter: redis,
      settledEvents: isCluster ? ['connect', 'disconnect'] : ['ready', 'end'],
      state: () => (!redis.isOpen ? 'closed' : redis.isReady === false ? 'connecting' : 'ready'),
    },
    defersWrites: true,
    addressOf: isCluster ? (slot) => redis.slots?.[slot]?.master.address : undefined,
    reconnect() {
      // Redis hangs up and the client reconnects. It emits that as an error, which unheard would end the process.
      if (redis.listenerCount('error') > 0) send(['QUIT']).catch(() => {})
    },
    primaries: () =>
      redis.masters?.map((node) => async (words) => (await redis.nodeClient(node)).sendCommand(words)) ?? [
        (words) => redis.sendCommand(words),
      ],
    evaluate: (keys, numbers, texts) =>
      run(keyPrefix ? keys.map((key) => keyPrefix + key) : keys, [packed(numbers), ...texts])
        .then(pace)
        .then(decode),
  }
}
