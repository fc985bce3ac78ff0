// What the store needs of a Redis client. Each library has an adapter, which describes it by shape, so that a
// user of one needs neither the others' packages nor their types.

import { sha1 } from '@noble/hashes/legacy'
import { bytesToHex } from '@noble/hashes/utils'
import type { Answer } from '../steps.js'

export interface Emitter {
  on(event: string, listener: () => void): unknown
  off(event: string, listener: () => void): unknown
  once(event: string, listener: () => void): unknown
  listenerCount(event: string): number
}

/** A connection that comes and goes. Nothing is sent until it is ready, so nothing waits in an offline queue. */
export interface Socket {
  readonly emitter: Emitter
  /** The events after which the state is no longer `connecting`. */
  readonly settledEvents: readonly string[]
  state(): 'ready' | 'connecting' | 'closed'
  /** Connects a client that waits for its first command to do so. */
  connectIfLazy?(): void
}

export type Command = (words: string[]) => Promise<unknown>

export interface Client {
  /** What the user set the client to put before every key. */
  readonly keyPrefix: string
  /** The Lua that it runs. */
  readonly script: string
  readonly socket?: Socket
  /** How long the client itself waits for a reply before it gives the call up. */
  readonly commandTimeoutMs?: number | undefined
  /** Whether a command reaches the socket only at the end of the event loop's turn. */
  readonly defersWrites?: boolean
  /** Only on a cluster: the address of the node that serves a hash slot, if it is known. */
  readonly addressOf?: ((slot: number) => string | undefined) | undefined

  /** Drops the connection, so that the client looks its host up and connects again. */
  reconnect?(): void
  /** A way to send a command to each primary. */
  primaries(): Command[]
  /** Runs the script, and loads it if need be. The keys come without `keyPrefix`. */
  evaluate(keys: readonly string[], numbers: readonly number[], texts: readonly string[]): Promise<Answer>
}

/** As little-endian doubles. */
export function packed(numbers: readonly number[]): Buffer {
  const bytes = Buffer.allocUnsafe(8 * numbers.length)
  const view = new DataView(bytes.buffer, bytes.byteOffset)
  for (let index = 0; index < numbers.length; index++)
    view.setFloat64(8 * index, numbers[index] as number, true)
  return bytes
}

/** Runs a script by its digest, and sends it whole the first time and whenever Redis has forgotten it. */
export function scriptOn<Word, Reply>(
  script: string,
  send: (command: (string | Word)[]) => Promise<Reply>,
): (keys: readonly string[], args: (string | Word)[]) => Promise<Reply> {
  const sha = bytesToHex(sha1(script))
  let wasSent = false
  return (keys, args) => {
    const load = (): Promise<Reply> => send(['EVAL', script, `${keys.length}`, ...keys, ...args])
    if (!wasSent) {
      wasSent = true
      return load()
    }
    return send(['EVALSHA', sha, `${keys.length}`, ...keys, ...args]).catch((error: Error) =>
      error.message.includes('NOSCRIPT') ? load() : Promise.reject(error),
    )
  }
}
