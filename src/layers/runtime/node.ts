// What the layers need from @hono/node-server's bindings, described by shape so that nothing imports `node:`.

import type { Context } from 'hono'
import { setHeader } from '../response.js'

export interface Closable {
  readonly destroyed?: boolean
  once(event: 'close' | 'finish', listener: () => void): unknown
}

/** What carries one response: its connection, or on HTTP/2 its stream. */
interface Transport extends Closable {
  readonly writableLength?: number
  destroy(): unknown
}

export interface NodeSocket extends Transport {
  readonly bytesWritten?: number
  readonly _handle?: { readonly writeQueueSize?: number } | null
  readonly remoteAddress?: string | undefined
  readonly localAddress?: string | undefined
  end(data: string, done: () => void): unknown
}

export interface NodeBindings {
  readonly incoming: {
    readonly socket: NodeSocket
    readonly stream?: { readonly session?: Closable | undefined }
    readonly complete?: boolean
    readonly httpVersionMajor?: number
    readonly headers?: Record<string, unknown>
    on(event: 'error', listener: () => void): unknown
    push(chunk: Uint8Array | null): boolean
    destroy(error: unknown): unknown
  }
  /** Absent during a WebSocket upgrade. */
  readonly outgoing?: Closable & { readonly stream?: Transport; readonly statusCode?: number }
}

export function nodeBindings(c: Context): NodeBindings | undefined {
  const bindings = c.env?.incoming ? c.env : c.env?.server
  return bindings?.incoming?.socket ? bindings : undefined
}

/** The raw socket, if this request came in as an upgrade. No header can fake that. */
export function upgradingSocket(c: Context): NodeSocket | undefined {
  const node = nodeBindings(c)
  return node && !node.outgoing && node.incoming.headers?.upgrade ? node.incoming.socket : undefined
}

export function transportOf({ incoming, outgoing }: NodeBindings): Transport {
  return outgoing?.stream ?? incoming.socket
}

/** Through one listener each, since a connection may have any number of pipelined responses. */
const closeCallbacks = new WeakMap<Closable, Set<() => void>>()

/** Calls back once, when the first of them closes, or now if one already has. */
export function whenClosed(sources: readonly Closable[], callback: () => void): void {
  if (sources.some((source) => source.destroyed)) return callback()
  const closed = (): void => {
    for (const source of sources) closeCallbacks.get(source)?.delete(closed)
    callback()
  }
  for (const source of sources) {
    const callbacks = closeCallbacks.get(source) ?? new Set()
    if (!closeCallbacks.has(source)) source.once('close', () => callbacks.forEach((each) => void each()))
    closeCallbacks.set(source, callbacks.add(closed))
  }
}

/**
 * For an upgrade that has been answered. node-server would otherwise keep a late `upgradeWebSocket`, and the
 * request with it, waiting for ever. It finds the handshake through a binding that has a symbol for a key.
 */
export function forbidUpgrade(c: Context): void {
  if (upgradingSocket(c)) c.env = Object.fromEntries(Object.entries(c.env))
}

/**
 * Sends a refusal to an upgrade request by hand. node-server would drop its body, and would complete the
 * handshake regardless if `upgradeWebSocket` had already run.
 */
export async function refuseUpgrade(socket: NodeSocket, response: Response): Promise<void> {
  const body = await response.clone().text()
  if (socket.destroyed) return
  const lines = [`HTTP/1.1 ${response.status} Refused`, 'connection: close']
  lines.push(`content-length: ${new TextEncoder().encode(body).length}`)
  for (const [name, value] of response.headers) {
    if (!/^(connection|content-length|transfer-encoding)$/.test(name)) lines.push(`${name}: ${value}`)
  }
  await new Promise<void>((resolve) => {
    whenClosed([socket], resolve)
    socket.end(`${lines.join('\r\n')}\r\n\r\n${body}`, () => socket.destroy())
  })
}

/** Asks the client not to reuse an HTTP/1 connection. HTTP/2 forbids the header. */
export function closeAfterResponse(c: Context): void {
  if (nodeBindings(c)?.incoming.httpVersionMajor === 1) setHeader(c, 'connection', 'close')
}

/** Once the response is out, fails whatever is still reading the request's body. Returns whether any was to come. */
export function endUpload(c: Context, reason: unknown): boolean {
  const node = nodeBindings(c)
  if (!node?.outgoing || node.incoming.complete !== false) return false
  // If nothing is reading, the error would be unhandled and end the process.
  node.incoming.on('error', () => {})
  const end = (): void => void node.incoming.destroy(reason)
  // An HTTP/2 stream does not close until its upload has ended.
  node.outgoing.stream?.once('finish', end)
  whenClosed([node.outgoing, transportOf(node)], end)
  return true
}
