// Who is calling. Before authentication the address is the only thing a caller cannot choose, so no header is
// believed unless `resolveAddress` has declared who sets it.

import type { Context } from 'hono'
import { stateOf } from '../request-state.js'
import { nodeBindings } from '../runtime/node.js'
import { executionContextOf, ON_WORKERS } from '../runtime/workers.js'
import { callerOf, type Ip, isPrivate, parseIp } from './ip.js'

export const DEFAULT_IPV6_PREFIX = 56

const LOOPBACK = '127.0.0.1'
/** Node forgets the address of a socket that has closed or been reset. Such callers share one budget. */
const GONE = '0.0.0.0'
/** What Bun, Deno and AWS Lambda put in `c.env`. */
const OTHER_TRANSPORTS = ['requestIP', 'server', 'remoteAddr', 'lambdaContext']

/** Tells a server that passes no socket from `app.request()`, which sends no Host of its own. */
function cameByNetwork(c: Context): boolean {
  if (OTHER_TRANSPORTS.some((name) => c.env?.[name])) return true
  const host = c.req.header('host')
  return host !== undefined && host === new URL(c.req.url).host
}

/** The other end of the connection, or undefined if a real connection has none that can be read. */
export function peerOf(c: Context): Ip | undefined {
  if (ON_WORKERS) {
    // Cloudflare sets this itself. A call through a service binding has a context but no such header.
    const address = c.req.header('cf-connecting-ip')
    if (address !== undefined) return parseIp(address)
    return executionContextOf(c) ? undefined : LOOPBACK
  }
  const socket = nodeBindings(c)?.incoming.socket
  if (socket) return parseIp(socket.remoteAddress ?? (socket.destroyed || socket.localAddress ? GONE : ''))
  return cameByNetwork(c) ? undefined : LOOPBACK
}

let hasWarned = false

function warnOfUndeclaredProxy(c: Context, peer: Ip): void {
  if (hasWarned || ON_WORKERS) return
  const header = ['x-forwarded-for', 'forwarded', 'x-real-ip'].find(
    (name) => c.req.header(name) !== undefined,
  )
  if (!header || !isPrivate(peer)) return
  hasWarned = true
  console.warn(
    `hono-spillway: a request from a private address carries ${header}, which is ignored. If this server is behind ` +
      'a proxy, all its callers share one budget until you add resolveAddress({ trustedProxies }).',
  )
}

function locateDirectly(c: Context): string | undefined {
  const peer = peerOf(c)
  if (peer === undefined) return undefined
  warnOfUndeclaredProxy(c, peer)
  return callerOf(peer, DEFAULT_IPV6_PREFIX)
}

export function findAddress(c: Context): string | undefined {
  const state = stateOf(c)
  state.address ??= (state.locate ?? locateDirectly)(c)
  return state.address
}

/**
 * The caller as every layer counts it: an IPv4 address, or an IPv6 network such as `2001:db8::/56`.
 * `app.request()` counts as loopback. Throws if a real connection has no address.
 *
 * @example
 * rateLimit({ limit: 5, windowMs: 60_000, key: (c) => `${clientAddress(c)} ${c.req.param('id')}` })
 */
export function clientAddress(c: Context): string {
  const address = findAddress(c)
  if (address !== undefined) return address
  throw new Error(
    'clientAddress: this connection has no address. Put resolveAddress() first, with trustedProxies behind a ' +
      'proxy or a unix socket and getConnInfo on Bun or Deno; pass app.fetch its second argument; or give ' +
      'the layer a key.',
  )
}
