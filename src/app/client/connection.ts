/** Keeps a seat and a socket at one table until it is left or closed, through refusals, drops and silent lines. */

import { CLOSE, type ClientMessage, type ServerMessage } from '../protocol.js'
import { call, type Failure, UNREACHABLE } from './api.js'
import { backoffMs } from './backoff.js'
import { callAsGuest } from './session.js'

const PING_EVERY_MS = 5000
/** A socket that lasted this long was sound, and the backoff starts again. */
const SETTLED_MS = 10_000

type Events = {
  onMessage(message: ServerMessage): void
  /** There is no socket, and the next try is in `waitMs`. Without a `failure`, the line just dropped. */
  onWaiting(waitMs: number, failure?: Failure): void
  onTableClosed(): void
}

export type Connection = { send(message: ClientMessage): void; leave(): void }

export function connect(id: string, events: Events): Connection {
  let socket: WebSocket | undefined
  let failures = 0
  let left = false
  let retry: number | undefined
  let heartbeat: number | undefined

  async function attempt() {
    const seat = await callAsGuest('POST /api/tables/:id/seats', { id })
    if (left) return
    // A full table can still be watched.
    if (seat.ok || seat.code === 'table_full') open()
    else retryLater(seat)
  }

  function open() {
    const origin = location.origin.replace(/^http/, 'ws')
    socket = new WebSocket(`${origin}/api/tables/${encodeURIComponent(id)}/socket`)
    let openedAt: number | undefined
    let silentBeats = 0

    const lost = async (code: number) => {
      hangUp()
      if (code === CLOSE.tableClosed) return events.onTableClosed()
      if (openedAt === undefined) return retryLater(await whyRefused())
      if (performance.now() - openedAt > SETTLED_MS) failures = 0
      retryLater()
    }
    socket.onopen = () => {
      openedAt = performance.now()
    }
    socket.onmessage = ({ data }) => {
      silentBeats = 0
      events.onMessage(JSON.parse(data))
    }
    socket.onclose = ({ code }) => lost(code)
    heartbeat = window.setInterval(() => {
      if (++silentBeats > 1) lost(CLOSE.lost)
      else send({ type: 'ping' })
    }, PING_EVERY_MS)
  }

  /** A browser hides the answer to a refused upgrade, so ask the same address again without upgrading. */
  async function whyRefused(): Promise<Failure> {
    const probe = await call('GET /api/tables/:id/socket', { id })
    return probe.ok ? UNREACHABLE : probe
  }

  function retryLater(failure?: Failure) {
    if (left) return
    if (failure?.code === 'no_such_table') return events.onTableClosed()
    const waitMs = backoffMs(failures++, failure?.retryAfterMs)
    retry = window.setTimeout(attempt, waitMs)
    events.onWaiting(waitMs, failure)
  }

  function hangUp() {
    window.clearInterval(heartbeat)
    if (!socket) return
    socket.onmessage = socket.onclose = null
    socket.close()
    socket = undefined
  }

  function send(message: ClientMessage) {
    if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message))
  }

  attempt()
  return {
    send,
    leave() {
      left = true
      window.clearTimeout(retry)
      send({ type: 'leave' })
      hangUp()
    },
  }
}
