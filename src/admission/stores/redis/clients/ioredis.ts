// ioredis 5 and 6, standalone or cluster. The client gains one command, and none of its options change.

import { hashKey } from '../../../core/keys.js'
import { decode } from '../steps.js'
import { type Client, type Emitter, packed } from './client.js'

export interface Ioredis extends Emitter {
  readonly status: string
  readonly isCluster: boolean
  readonly options: {
    keyPrefix?: string
    enableAutoPipelining?: boolean
    commandTimeout?: number
    redisOptions?: { commandTimeout?: number }
  }
  readonly slots?: string[][]
  defineCommand(name: string, definition: { lua: string }): void
  pipeline(): { exec(): Promise<[Error | null, Buffer][] | null> }
  call(command: string, ...args: string[]): Promise<unknown>
  nodes(role: 'master'): Ioredis[]
  connect(): Promise<void>
  disconnect(reconnect: boolean): void
}

type Command = (args: (string | Buffer)[]) => Promise<Buffer>

/**
 * An auto-pipelining cluster routes a script by its first argument, which is not a key, and then fails the whole
 * pipeline, the user's commands included. There, each call gets a pipeline of its own.
 */
function commandOf(redis: Ioredis, method: string): Command {
  if (!redis.isCluster || !redis.options.enableAutoPipelining) return Reflect.get(redis, method).bind(redis)
  return async (args) => {
    const pipeline = redis.pipeline()
    Reflect.get(pipeline, method).call(pipeline, args)
    const [error, reply] = (await pipeline.exec())?.[0] ?? []
    if (error) throw error
    return reply as Buffer
  }
}

export function ioredisClient(redis: Ioredis, script: string): Client {
  // Named after the script, so that two releases can share a client. ioredis reloads it after a flush.
  const name = `spillway_${hashKey(script).slice(0, 12)}`
  redis.defineCommand(name, { lua: script })
  const command = commandOf(redis, `${name}Buffer`)
  const { isCluster, options } = redis
  return {
    keyPrefix: options.keyPrefix ?? '',
    script,
    socket: {
      emitter: redis,
      settledEvents: ['ready', 'end'],
      state: () => (redis.status === 'ready' ? 'ready' : redis.status === 'end' ? 'closed' : 'connecting'),
      connectIfLazy() {
        if (redis.status === 'wait') redis.connect().catch(() => {})
      },
    },
    commandTimeoutMs: (isCluster ? options.redisOptions : options)?.commandTimeout,
    defersWrites: options.enableAutoPipelining === true,
    addressOf: isCluster ? (slot) => redis.slots?.[slot]?.[0] : undefined,
    reconnect: () => redis.disconnect(true),
    primaries: () =>
      (isCluster ? redis.nodes('master') : [redis]).map(
        (node) => (words) => node.call(...(words as [string, ...string[]])),
      ),
    evaluate: (keys, numbers, texts) =>
      command([`${keys.length}`, ...keys, packed(numbers), ...texts]).then(decode),
  }
}
