// Which requests came on a new connection. Only those can be waiting in the accept queue.

import type { Context } from 'hono'
import { nodeBindings } from './node.js'

const SEEN = Symbol('spillway.seen')

/** True the first time it is asked about a connection, and wherever connections cannot be seen. */
export function isFirstOnConnection(c: Context): boolean {
  // On HTTP/2 each stream has a stand-in socket of its own, and the session is the connection.
  const incoming = nodeBindings(c)?.incoming as { socket: object; stream?: { session?: object } } | undefined
  const connection: { [SEEN]?: true } | undefined = incoming?.stream?.session ?? incoming?.socket
  if (!connection) return true
  const first = !connection[SEEN]
  connection[SEEN] = true
  return first
}
