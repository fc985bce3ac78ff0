// @hono/node-server's Response keeps what it was made of, and is sent much sooner while nobody has asked it for a
// `body` or a `Headers`. This only reads those parts. With any other Response the callers take the standard way.

import type { Context } from 'hono'
import { replaceResponse } from '../response.js'

type Parts = readonly [status: number, body: unknown, headers: object | undefined]

const TEXT = 'text/plain; charset=UTF-8'

let partsKey: symbol | undefined

export function partsOf(response: Response): Parts | undefined {
  partsKey ??= Object.getOwnPropertySymbols(response).find(({ description }) => description === 'cache')
  const parts = partsKey && (response as unknown as Record<symbol, Parts | undefined>)[partsKey]
  return Array.isArray(parts) ? (parts as Parts) : undefined
}

/** Adds headers, named in lower case, to a text response that has none of them. Returns whether it could. */
export function addPlainHeaders(c: Context, added: Record<string, string>): boolean {
  const parts = partsOf(c.res)
  if (!parts) return false
  const { 0: status, 1: body, 2: own } = parts
  if (typeof body !== 'string') return false
  if (own === undefined) added['content-type'] = TEXT
  else if (isPlainWithout(own, added)) Object.assign(added, own)
  else return false
  replaceResponse(c, new Response(body, { status, headers: added }))
  return true
}

function isPlainWithout(headers: object, added: object): boolean {
  if (headers?.constructor !== Object) return false
  for (const name in headers) if (name.toLowerCase() in added) return false
  return true
}
