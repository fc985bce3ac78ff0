// Listens where PORT and HOST say, or explains why it cannot.

import { once } from 'node:events'
import type { AddressInfo, Server } from 'node:net'
import { type Env, setting } from '../server/settings.js'

/** Resolves with the address to open in a browser. */
export async function listen(server: Server, env: Env): Promise<string> {
  const port = setting(env, 'PORT') ?? '3000'
  const host = (setting(env, 'HOST') ?? '127.0.0.1').replace(/^\[(.*)\]$/, '$1')
  if (!/^\d+(_\d{3})?$/.test(port) || Number(port.replace('_', '')) > 65_535) {
    throw new Error(`PORT is "${port}"; it must be a whole number up to 65535, or 0 for any free port`)
  }
  try {
    // A crowd should meet a refusal, and not a connection that the kernel has dropped.
    await once(server.listen({ port: Number(port.replace('_', '')), host, backlog: 4096 }), 'listening')
  } catch (error) {
    const { code = '', syscall, message } = error as NodeJS.ErrnoException
    const notOurs = `HOST is "${host}", which is no address of this machine; try 127.0.0.1, or 0.0.0.0 for all`
    const causes: Record<string, string> = {
      EADDRINUSE: `port ${port} is in use; stop what is using it, or set PORT to another`,
      EACCES: `port ${port} needs more privileges; set PORT to one above 1023`,
      EADDRNOTAVAIL: notOurs,
    }
    throw new Error(causes[code] ?? (syscall === 'getaddrinfo' ? notOurs : message))
  }
  const bound = server.address() as AddressInfo
  const address = ['0.0.0.0', '::'].includes(bound.address) ? '127.0.0.1' : bound.address
  return `http://${address.includes(':') ? `[${address}]` : address}:${bound.port}`
}
