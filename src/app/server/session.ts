// A guest is a signed cookie and nothing else: the server stores no session, and any replica that knows the
// secret can check one. Pages on other origins cannot use it.

import type { Context, MiddlewareHandler } from 'hono'
import { getSignedCookie, setSignedCookie } from 'hono/cookie'
import type { Guest } from '../table/state.js'
import { problem } from './problem.js'
import type { Settings } from './settings.js'

export const SESSION_COOKIE = 'sid'
const MONTH_SECONDS = 30 * 86_400

export type GuestEnv = { Variables: { guest: Guest } }

export function sessions({ secret, publicUrl }: Settings) {
  async function read(c: Context): Promise<Guest | undefined> {
    const value = await getSignedCookie(c, secret, SESSION_COOKIE)
    if (!value) return undefined
    const [id = '', ...name] = value.split(':')
    return { id, name: name.join(':') }
  }

  async function start(c: Context<{ Variables: { body: { name?: string } } }>): Promise<Response> {
    const known = await read(c)
    const id = known?.id ?? crypto.randomUUID()
    const name = c.var.body.name || known?.name || `Guest ${id.slice(0, 3).toUpperCase()}`
    const secure = (publicUrl ?? new URL(c.req.url)).protocol === 'https:'
    const options = { httpOnly: true, sameSite: 'Lax', secure, maxAge: MONTH_SECONDS } as const
    await setSignedCookie(c, SESSION_COOKIE, `${id}:${name}`, secret, options)
    return c.json({ name }, known ? 200 : 201)
  }

  const required: MiddlewareHandler<GuestEnv> = async (c, next) => {
    const guest = await read(c)
    if (!guest) return problem(c, 'no_session', 'Start a session first, with POST /api/session.')
    c.set('guest', guest)
    await next()
  }

  // WebSockets are outside CORS, so this check is all that keeps another site's page from playing your chips.
  // Only browsers send Origin, and only browsers attach cookies unasked.
  const sameOrigin: MiddlewareHandler = async (c, next) => {
    const origin = c.req.header('Origin')
    const host = origin && URL.canParse(origin) && new URL(origin).host
    if (origin === undefined || origin === publicUrl?.origin || host === new URL(c.req.url).host)
      return next()
    const detail = 'Only pages from this server may call it. Behind a proxy, set PUBLIC_URL to their address.'
    return problem(c, 'wrong_origin', detail)
  }

  return { start, required, sameOrigin }
}
