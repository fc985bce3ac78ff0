// The other end of the connection, as each runtime reports it. A request that a test made has no connection and
// counts as loopback. A real one whose address cannot be read never does, since all its callers would then be one.

import type { Context } from 'hono'
import { type Ip, parseIp } from '../../admission/core/ip.js'
import { bunServer } from '../runtime/bun.js'
import { nodeBindings } from '../runtime/node.js'
import { executionContextOf, ON_WORKERS } from '../runtime/workers.js'

export const LOOPBACK = '127.0.0.1'
/** Node and Bun forget the address of a connection that has closed or been reset. Such callers share one budget. */
const GONE = '0.0.0.0'
/** What the servers of Node, Bun and Deno, and Hono's Lambda adapter, put in `c.env`. */
const TRANSPORTS = ['incoming', 'requestIP', 'server', 'remoteAddr', 'requestContext', 'lambdaContext']

/** The headers of a request that workerd has delivered cannot be changed. Those of `new Request()` can. */
function hasImmutableHeaders(c: Context): boolean {
  try {
    c.req.raw.headers.delete('cf-connecting-ip')
    return false
  } catch {
    return true
  }
}

/** Whether the request came from `app.request()`, or from a test that called `fetch` on the app. */
export function isMadeInProcess(c: Context): boolean {
  if (ON_WORKERS) {
    // A call through a service binding has no such header either.
    return !c.req.header('cf-connecting-ip') && !(executionContextOf(c) && hasImmutableHeaders(c))
  }
  if (TRANSPORTS.some((name) => c.env?.[name])) return false
  // A server that passes no socket still passes the Host, and `app.request()` sends none of its own.
  return !isHostOf(c.req.header('host'), new URL(c.req.url))
}

/** The caller spells the header, so it is compared as a URL: capitals or a default port must not buy loopback. */
function isHostOf(host: string | undefined, url: URL): boolean {
  const spelt = `${url.protocol}//${host}`
  return host !== undefined && URL.canParse(spelt) && new URL(spelt).host === url.host
}

/**
 * With Pseudo IPv4 on, Cloudflare names an IPv6 caller by a hash in 240.0.0.0/4, which no real caller has.
 * Each address of one network would hash to a fresh budget.
 */
export function withoutPseudoIpv4(c: Context, address: string): string {
  return (/^2(4\d|5\d)\./.test(address) && c.req.header('cf-connecting-ipv6')) || address
}

function reportedAddress(c: Context): string | undefined {
  if (ON_WORKERS) {
    const address = c.req.header('cf-connecting-ip')
    return address && withoutPseudoIpv4(c, address)
  }
  const socket = nodeBindings(c)?.incoming.socket
  if (socket) return socket.remoteAddress ?? (socket.destroyed || socket.localAddress ? GONE : '')
  const bun = bunServer(c)
  if (bun) return bun.requestIP(c.req.raw)?.address ?? (c.req.raw.signal.aborted ? GONE : '')
  // Deno; then Lambda behind an HTTP API or a function URL, and behind a REST API.
  const { remoteAddr, requestContext } = c.env ?? {}
  return remoteAddr?.hostname ?? (requestContext?.http ?? requestContext?.identity)?.sourceIp
}

/** Behind a proxy, each request has the peer of the one before. */
let last: { address: string; ip: Ip | undefined } | undefined

/** Undefined if a real connection has no address that can be read. */
export function peerOf(c: Context): Ip | undefined {
  const address = reportedAddress(c)
  if (address === undefined) return isMadeInProcess(c) ? LOOPBACK : undefined
  if (last?.address !== address) last = { address, ip: parseIp(address) }
  return last.ip
}

/** Whether the peer is this process's own, on Node, Bun or Deno, and not one that a platform reports. */
export function hasSocket(c: Context): boolean {
  return Boolean(nodeBindings(c) ?? bunServer(c) ?? c.env?.remoteAddr)
}

export function isUnixSocket(c: Context): boolean {
  if (nodeBindings(c)) return peerOf(c) === undefined
  return bunServer(c)?.url.protocol === 'unix:' || c.env?.remoteAddr?.transport === 'unix'
}
