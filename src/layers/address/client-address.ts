// Who is calling. Before authentication the address is the only thing a caller cannot choose, so no header is
// believed unless `resolveAddress` has declared who sets it.

import type { Context } from 'hono'
import { callerOf, DEFAULT_IPV6_PREFIX, type Ip, isPrivate } from '../../admission/core/ip.js'
import { stateOf } from '../request-state.js'
import { hasHeader } from '../runtime/has-header.js'
import { hasSocket, peerOf } from './peer.js'

export interface Locate {
  /** Finds the client, and writes it as `format` does. By default that is the caller as layers count it. */
  (c: Context, format?: (ip: Ip) => string): string | undefined
  /** Whether the app has said how many proxies it has, even if that is none. */
  declaresProxies?: boolean
}

const FORWARDING_HEADERS = ['x-forwarded-for', 'forwarded', 'x-real-ip']

/** Behind a proxy that nobody has declared, every caller would have the proxy's address. */
function checkForUndeclaredProxy(c: Context): void {
  if (locatorOf(c).declaresProxies || !hasSocket(c)) return
  const header = FORWARDING_HEADERS.find((name) => hasHeader(c, name))
  const peer = header && peerOf(c)
  if (!peer || !isPrivate(peer)) return
  throw new Error(
    `clientAddress: a request from a private address carries ${header}, so this server seems to be behind a proxy, ` +
      'and all its callers would count as one. Put app.use(resolveAddress({ trustedProxies: 1 })) first, with the ' +
      'number of your proxies, or with 0 if there is none.',
  )
}

const locateDirectly: Locate = (c, format) => {
  const peer = peerOf(c)
  if (peer === undefined) return undefined
  return format ? format(peer) : callerOf(peer, DEFAULT_IPV6_PREFIX)
}

export function locatorOf(c: Context): Locate {
  return stateOf(c).locate ?? locateDirectly
}

/** The best guess, for work that no wrong address can refuse, such as taking turns. A limit uses `clientAddress`. */
export function findAddress(c: Context): string | undefined {
  const state = stateOf(c)
  state.address ??= locatorOf(c)(c)
  return state.address
}

/**
 * The caller as every layer counts it: an IPv4 address, or an IPv6 network such as `2001:db8::/56`.
 * `app.request()` counts as loopback. Throws if a real connection has no address, or comes through a proxy that
 * `resolveAddress` has not declared.
 *
 * @example
 * rateLimit({ limit: 5, windowMs: 60_000, key: (c) => `${clientAddress(c)} ${c.req.param('id')}` })
 */
export function clientAddress(c: Context): string {
  checkForUndeclaredProxy(c)
  const address = findAddress(c)
  if (address !== undefined) return address
  throw new Error(
    'clientAddress: this connection has no address. Put resolveAddress() first (on Bun, before bodyLimit), with ' +
      'trustedProxies behind a proxy, a unix socket, an ALB or Vercel; pass app.fetch its second argument; or ' +
      'give the layer a key.',
  )
}
