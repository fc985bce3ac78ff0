// An HTTP/1.1 client that never queues: a request takes an idle connection or opens one. Each request is
// reported exactly once, and one that outlives the timeout has its socket closed, as a user's would be.

import { once } from 'node:events'
import type { Socket } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Dial } from './dial.js'
import { Fifo } from './fifo.js'
import type { Outcome } from './outcomes.js'
import type { PreparedRequest } from './request.js'
import { ResponseReader } from './response-reader.js'

export interface Exchange {
  request: PreparedRequest
  /** When it should have been sent, by `performance.now()`. Latency and the timeout count from here. */
  dueAt: number
}

export interface ClientOptions {
  dial: Dial
  timeoutMs: number
  keepAlive: boolean
  maxConnections: number
  onEnd(exchange: Exchange, outcome: Outcome, latencyMs: number, cause?: NodeJS.ErrnoException): void
}

interface Call extends Exchange {
  /** Absent once the call has ended. */
  connection?: Connection
}

interface Connection {
  socket: Socket
  reader: ResponseReader
  call?: Call
  idleSince?: number
  error?: NodeJS.ErrnoException
}

/** Far below any listen backlog, so that warming up loses no SYN. */
const WARM_BATCH = 50
const WARM_TIMEOUT_MS = 10_000
/** A server may close a connection this idle just as a request sets out on it. */
const STALE_AFTER_MS = 900
const OWN_LIMITS = new Set(['EMFILE', 'ENFILE', 'EADDRNOTAVAIL', 'ENOBUFS'])

export class Client {
  inFlight = 0
  readonly #options: ClientOptions
  readonly #open = new Set<Connection>()
  readonly #idle = new Fifo<Connection>()
  readonly #byAge = new Fifo<Call>()

  constructor(options: ClientOptions) {
    this.#options = options
  }

  /** Opens connections ahead of the load, and sends nothing on them. Rejects if one cannot be opened. */
  async warm(count: number, signal?: AbortSignal): Promise<void> {
    for (let left = count; left > 0 && !signal?.aborted; left -= WARM_BATCH) {
      const batch = Array.from({ length: Math.min(left, WARM_BATCH) }, async () => {
        const connection = this.#connect()
        const { socket } = connection
        const late = setTimeout(() => socket.destroy(connectTimeout()), WARM_TIMEOUT_MS)
        socket.once('close', () => clearTimeout(late))
        await once(socket, 'encrypted' in socket ? 'secureConnect' : 'connect')
        clearTimeout(late)
        this.#rest(connection, performance.now())
      })
      await unlessAborted(Promise.all(batch), signal)
      // The kernel completes a handshake before the server has accepted it.
      await sleep(5)
    }
  }

  /** Calls must come in the order of `dueAt`. */
  send(request: PreparedRequest, dueAt: number): void {
    const call: Call = { request, dueAt }
    let connection = this.#idle.shift()
    while (connection?.socket.destroyed) connection = this.#idle.shift()
    if (!connection && this.#open.size >= this.#options.maxConnections) {
      this.#options.onEnd(call, 'unsent', 0)
      return
    }
    this.inFlight++
    this.#byAge.push(call)
    this.#write(connection ?? this.#connect(), call)
  }

  /** Gives up on the requests whose time is over. */
  expire(now: number): void {
    for (let call = this.#byAge.peek(); call; call = this.#byAge.peek()) {
      if (call.connection && now - call.dueAt <= this.#options.timeoutMs) return
      this.#byAge.shift()
      if (call.connection) this.#end(call.connection, 'timedOut')
    }
  }

  /** Closes every socket. Requests still in flight are not reported. */
  close(): void {
    for (const connection of this.#open) {
      connection.call = undefined
      this.#drop(connection)
    }
  }

  #connect(): Connection {
    const socket = this.#options.dial((bytes) => this.#onBytes(connection, bytes))
    const connection: Connection = { socket, reader: new ResponseReader() }
    socket.on('error', (error) => (connection.error = error))
    socket.on('end', () => socket.destroy())
    socket.on('close', () => this.#onClose(connection))
    this.#open.add(connection)
    return connection
  }

  #write(connection: Connection, call: Call): void {
    connection.call = call
    call.connection = connection
    connection.reader.expect(call.request.headOnly)
    connection.socket.write(call.request.bytes())
  }

  #onBytes(connection: Connection, bytes: Buffer): void {
    let ended = false
    try {
      if (connection.call) ended = connection.reader.push(bytes)
      else this.#drop(connection)
    } catch (error) {
      connection.error = error as Error
      this.#end(connection, 'error')
    }
    if (ended) this.#end(connection, connection.reader.status)
  }

  #onClose(connection: Connection): void {
    this.#open.delete(connection)
    const { call, reader, error, idleSince = Infinity } = connection
    if (!call) return
    if (reader.endsAtClose && !error) this.#end(connection, reader.status)
    else if (!reader.begun && call.dueAt - idleSince > STALE_AFTER_MS) this.#write(this.#connect(), call)
    else this.#end(connection, OWN_LIMITS.has(error?.code ?? '') ? 'unsent' : 'error')
  }

  #end(connection: Connection, outcome: Outcome): void {
    const { call, reader, socket } = connection
    if (!call) return
    connection.call = call.connection = undefined
    this.inFlight--
    const now = performance.now()
    // An early answer, such as a refusal, can come while the body is still being written.
    const clean = typeof outcome === 'number' && reader.reusable && socket.writableLength === 0
    if (clean && this.#options.keepAlive) this.#rest(connection, now)
    else this.#drop(connection)
    const latencyMs = now - call.dueAt
    const late = latencyMs > this.#options.timeoutMs && outcome !== 'unsent'
    this.#options.onEnd(call, late ? 'timedOut' : outcome, latencyMs, connection.error)
  }

  #rest(connection: Connection, now: number): void {
    connection.idleSince = now
    this.#idle.push(connection)
  }

  #drop(connection: Connection): void {
    this.#open.delete(connection)
    connection.socket.destroy()
  }
}

function connectTimeout(): Error {
  return Object.assign(new Error(`no connection within ${WARM_TIMEOUT_MS} ms`), { code: 'ETIMEDOUT' })
}

function unlessAborted(work: Promise<unknown>, signal?: AbortSignal): Promise<unknown> {
  return new Promise((resolve, reject) => {
    signal?.addEventListener('abort', resolve)
    work.then(resolve, reject).finally(() => signal?.removeEventListener('abort', resolve))
  })
}
