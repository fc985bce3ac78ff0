// When work that outlives its handler has really ended: a streamed body, or a WebSocket.

import type { Context } from 'hono'
import { replaceResponse } from '../response.js'
import { nodeBindings, upgradingSocket, whenClosed } from './node.js'
import { relaySocket } from './socket-relay.js'
import { ON_WORKERS, outliveCancellation } from './workers.js'

/** Calls `ended` when the work is over, which may be at once. It may be called more than once. */
export type Ending = (c: Context, ended: () => void) => void

/** The same bytes, with a call when they have all been read, have failed or are no longer wanted. */
function watched(body: ReadableStream<Uint8Array>, ended: () => void): ReadableStream<Uint8Array> {
  const reader = body.getReader()
  reader.closed.then(ended, ended)
  return new ReadableStream(
    {
      async pull(controller) {
        const chunk = await reader.read()
        if (chunk.done) controller.close()
        else controller.enqueue(chunk.value)
      },
      cancel: (reason) => reader.cancel(reason),
    },
    { highWaterMark: 0 },
  )
}

export const bodyEnding: Ending = (c, ended) => {
  const node = nodeBindings(c)
  // On Node 20 a pipelined response never closes if its connection dies first; only the socket does.
  if (node?.outgoing) return whenClosed([node.outgoing, node.outgoing.stream ?? node.incoming.socket], ended)
  // Hono discards the body of a HEAD response, and version 5 does not cancel it.
  const body = c.req.method === 'HEAD' || upgradingSocket(c) ? null : c.res.body
  const { signal } = c.req.raw
  if (!body || body.locked || signal.aborted) return ended()
  const over = new Promise<void>((resolve) => {
    const end = (): void => {
      ended()
      resolve()
    }
    signal.addEventListener('abort', end, { once: true })
    replaceResponse(c, new Response(watched(body, end), c.res))
  })
  outliveCancellation(c, over)
}

export const socketEnding: Ending = (c, ended) => {
  // A failed handshake fires neither onOpen nor onClose, but the raw socket always closes.
  const socket = upgradingSocket(c)
  if (socket) whenClosed([socket], ended)
  else if (ON_WORKERS) relaySocket(c, ended)
  else ended()
}
