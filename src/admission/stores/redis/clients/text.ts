// Clients that carry only text: Upstash's, which speaks JSON over HTTP, and Bun's.

import { utf8ToBytes } from '@noble/hashes/utils'
import { overText } from '../lua/over-text.js'
import { type Client, type Command, scriptOn } from './client.js'

/** A `Redis` of `@upstash/redis`. Its `exec` is never pipelined, so no call waits on another request's. */
export interface Upstash {
  exec(command: [string, ...string[]]): Promise<unknown>
  createScript(script: string): unknown
}

/** `Bun.redis`, or a `RedisClient` of Bun's. */
export interface BunRedis {
  readonly connected: boolean
  send(command: string, args: string[]): Promise<unknown>
}

/** Not every Lua reads "Infinity". */
const spelt = (number: number): string => `${Math.min(number, Number.MAX_VALUE)} `

function textClient(send: Command, binary: string): Client {
  const script = overText(binary)
  const run = scriptOn<string, unknown>(script, send)
  return {
    keyPrefix: '',
    script,
    primaries: () => [send],
    async evaluate(keys, numbers, texts) {
      const reply = await run(keys, [numbers.map(spelt).join(''), ...texts])
      // Upstash's client parses a reply that is JSON, as one with no texts is.
      const [, list, text] = (typeof reply === 'string' && /^(\[.+?\])(.*)/s.exec(reply)) || []
      const answers = list ? JSON.parse(list) : reply
      if (!Array.isArray(answers)) throw new Error("the reply is not the script's")
      return { ran: answers[0], numbers: answers.slice(1), text: text ? utf8ToBytes(text) : undefined }
    },
  }
}

export function upstashClient(redis: Upstash, script: string): Client {
  return textClient((words) => redis.exec(words as [string, ...string[]]), script)
}

export function bunClient(redis: BunRedis, script: string): Client {
  return textClient(async ([command, ...args]) => redis.send(command as string, args), script)
}
