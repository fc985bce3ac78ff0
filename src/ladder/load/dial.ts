// Opens plain or TLS sockets that all read into one buffer, past Node's streams. The host's name is looked
// up until one connection succeeds, and never again, so that no run measures the resolver.

import { connect, isIP, type Socket } from 'node:net'
import { connect as connectTls, createSecureContext } from 'node:tls'

/** `bytes` is valid only during the call. */
export type Dial = (onBytes: (bytes: Buffer) => void) => Socket

export interface TlsOptions {
  /** A certificate authority to trust, as PEM. */
  ca?: string
  rejectUnauthorized?: boolean
}

export function dialer(url: URL, { ca, rejectUnauthorized }: TlsOptions = {}): Dial {
  const name = url.hostname.replace(/^\[|\]$/g, '')
  const tls = url.protocol === 'https:' && {
    secureContext: createSecureContext({ ca }),
    servername: isIP(name) ? undefined : name,
    ALPNProtocols: ['http/1.1'],
    ...(rejectUnauthorized === undefined ? {} : { rejectUnauthorized }),
  }
  const port = Number(url.port || (tls ? 443 : 80))
  const buffer = Buffer.allocUnsafe(64 * 1024)
  let address = isIP(name) ? name : undefined

  return (onBytes) => {
    const callback = (length: number): boolean => {
      onBytes(buffer.subarray(0, length))
      return true
    }
    const options = { host: address ?? name, port, onread: { buffer, callback } }
    const socket = tls ? connectTls({ ...options, ...tls }) : connect(options)
    if (!address) socket.once('connect', () => (address ??= socket.remoteAddress))
    return socket.setNoDelay()
  }
}
