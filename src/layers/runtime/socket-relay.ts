// On Workers a 101 response carries the client's end of a socket, and nothing can listen to that end without
// taking it. So the layer takes it, gives the client a new one, and passes messages and closes between the two.
// That works whoever holds the server's end: the handler, Hono's helper or a Durable Object.

import type { Context } from 'hono'
import { replaceResponse } from '../response.js'
import { outliveCancellation } from './workers.js'

interface WorkersSocket extends WebSocket {
  accept(): void
}

declare const WebSocketPair: new () => { 0: WorkersSocket; 1: WorkersSocket }

const NO_CODE = 1005
const INTERNAL_ERROR = 1011

function close(socket: WorkersSocket, code: number, reason: string): void {
  try {
    if (code === NO_CODE) socket.close()
    else socket.close(code, reason)
  } catch {
    // Either it has closed already, or the code is one that can be heard but not sent, as a broken line's is.
    if (code !== INTERNAL_ERROR) close(socket, INTERNAL_ERROR, '')
  }
}

/** Calls `ended` when either side closes the response's socket, or at once if it has none. */
export function relaySocket(c: Context, ended: () => void): void {
  const inner = (c.res as { webSocket?: WorkersSocket | null }).webSocket
  if (!inner) return ended()
  const { 0: client, 1: outer } = new WebSocketPair()
  const over = new Promise<void>((resolve) => {
    const end = (code: number, reason = ''): void => {
      close(inner, code, reason)
      close(outer, code, reason)
      ended()
      resolve()
    }
    const pass = (from: WorkersSocket, to: WorkersSocket): void => {
      // A Blob, the default under later compatibility dates, could not be sent on without a wait.
      from.binaryType = 'arraybuffer'
      from.accept()
      from.addEventListener('message', ({ data }) => {
        try {
          to.send(data)
        } catch {
          end(INTERNAL_ERROR)
        }
      })
      from.addEventListener('close', ({ code, reason }) => end(code, reason))
      from.addEventListener('error', () => end(INTERNAL_ERROR))
    }
    pass(inner, outer)
    pass(outer, inner)
  })
  replaceResponse(
    c,
    new Response(null, { status: 101, headers: c.res.headers, webSocket: client } as ResponseInit),
  )
  outliveCancellation(c, over)
}
