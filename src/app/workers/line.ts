// One hibernating WebSocket, with bounds on the size and rate of its messages and on its silence. What it must
// remember is attached to the socket, which outlives the object's memory.

import type { WebSocket } from '@cloudflare/workers-types'
import type { Entry } from 'hono-spillway'
import { CLOSE, MAX_MESSAGE_BYTES, type ServerMessage } from '../protocol.js'
import { slowDown, type Viewer } from '../table/room.js'
import { bounds } from './bindings.js'
import { messages } from './host.js'

/** `id` is that of the socket's lease. */
type Notes = { id: string; player: string; heardAt: number; refusals: number }

const OPEN = 1
const NORMAL_CLOSURE = 1000

function isTooLarge(data: string | ArrayBuffer): boolean {
  if (typeof data !== 'string') return data.byteLength > MAX_MESSAGE_BYTES
  return data.length > MAX_MESSAGE_BYTES || new TextEncoder().encode(data).length > MAX_MESSAGE_BYTES
}

export class Line implements Viewer {
  readonly id: string
  readonly player: string
  readonly #socket: WebSocket
  readonly #notes: Notes

  static begin(socket: WebSocket, id: string, player: string): Line {
    socket.serializeAttachment({ id, player, heardAt: Date.now(), refusals: 0 } satisfies Notes)
    return new Line(socket)
  }

  constructor(socket: WebSocket) {
    this.#socket = socket
    this.#notes = socket.deserializeAttachment()
    this.id = this.#notes.id
    this.player = this.#notes.player
  }

  /** A socket that is closing is still listed, and may still deliver messages. */
  get isOpen(): boolean {
    return this.#socket.readyState === OPEN
  }

  send(message: ServerMessage): void {
    if (this.isOpen) this.#socket.send(JSON.stringify(message))
  }

  close(code: number, reason: string): void {
    if (this.isOpen) this.#socket.close(code, reason)
  }

  /** Answers the client's close, which a hibernating socket does not do by itself. */
  hangUp(): void {
    try {
      this.#socket.close(NORMAL_CLOSURE)
    } catch {
      // This end closed first.
    }
  }

  /** Whether the table should hear the message. If not, its sender has been told why. */
  admits(data: string | ArrayBuffer): boolean {
    if (isTooLarge(data)) this.close(CLOSE.messageTooLarge, 'The message is too large.')
    if (!this.isOpen) return false
    // In memory, so it answers at once.
    const entry = messages.enter({ key: this.id }) as Entry
    if (!entry.ok) slowDown(this, ++this.#notes.refusals, entry.retryAfterMs)
    this.#socket.serializeAttachment({ ...this.#notes, heardAt: Date.now() })
    return entry.ok
  }

  /** An object cannot send a ping frame or see what is unread, so silence is its only sign of a dead client. */
  dropIfSilent(): void {
    if (Date.now() - this.#notes.heardAt > bounds.line.silenceMs)
      this.close(CLOSE.silent, 'Nothing was heard.')
  }
}
