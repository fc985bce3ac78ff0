// What the layers need from @hono/node-server's bindings, described by shape so that nothing imports `node:`.

import type { Context } from 'hono'

interface Closable {
  readonly destroyed?: boolean
  once(event: 'close', listener: () => void): unknown
  off(event: 'close', listener: () => void): unknown
}

export interface NodeSocket extends Closable {
  readonly remoteAddress?: string | undefined
  readonly localAddress?: string | undefined
  end(data: string, done: () => void): unknown
  destroy(): unknown
}

export interface NodeBindings {
  readonly incoming: {
    readonly socket: NodeSocket
    readonly complete?: boolean
    readonly httpVersionMajor?: number
    readonly headers?: Record<string, unknown>
    destroy(error: Error): unknown
  }
  /** Absent during a WebSocket upgrade. */
  readonly outgoing?: Closable & { readonly stream?: Closable }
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

/** Calls back once, when the first of them closes, or now if one already has. */
export function whenClosed(sources: readonly Closable[], callback: () => void): void {
  const closed = (): void => {
    for (const source of sources) source.off('close', closed)
    callback()
  }
  if (sources.some((source) => source.destroyed)) callback()
  else for (const source of sources) source.once('close', closed)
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
  if (nodeBindings(c)?.incoming.httpVersionMajor === 1) c.res.headers.set('connection', 'close')
}

/** Once the response is out, fails whatever is still reading the request's body. */
export function endUpload(c: Context, reason: Error): void {
  const node = nodeBindings(c)
  if (!node?.outgoing || node.incoming.complete !== false) return
  whenClosed([node.outgoing, node.incoming.socket], () => node.incoming.destroy(reason))
}
