// Asks for a header without paying for the rest.

import type { Context } from 'hono'
import { nodeBindings } from './node.js'

/** `name` is in lower case. On Node the first `c.req.header()` would copy every header into a `Headers`. */
export function headerOf(c: Context, name: string): string | undefined {
  const parsed = nodeBindings(c)?.incoming.headers
  return parsed ? (parsed[name] as string | undefined) : c.req.header(name)
}

export function hasHeader(c: Context, name: string): boolean {
  return headerOf(c, name) !== undefined
}
