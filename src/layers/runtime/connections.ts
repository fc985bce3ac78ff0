// Which requests came on a new connection. Only those can be waiting in the accept queue.

import type { Context } from 'hono'
import { stateOf } from '../request-state.js'
import { nodeBindings } from './node.js'

// A mark on the socket would change its hidden class, and V8 would compile all of Node's HTTP code again.
const seen = new WeakSet<object>()

/** True for the first request that asks about a connection, and wherever connections cannot be seen. */
export function isNewConnection(c: Context): boolean {
  const state = stateOf(c)
  if (state.isNewConnection !== undefined) return state.isNewConnection
  // On HTTP/2 each stream has a socket object of its own, and the session is the connection.
  const incoming = nodeBindings(c)?.incoming
  const connection = incoming?.stream?.session ?? incoming?.socket
  state.isNewConnection = !connection || !seen.has(connection)
  if (connection && state.isNewConnection) seen.add(connection)
  return state.isNewConnection
}
