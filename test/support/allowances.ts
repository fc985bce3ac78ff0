// What the tests of rates and quotas over HTTP share.

import { Hono } from 'hono'
import { parseList } from 'structured-headers'

export const SECOND = 1000
export const MINUTE = 60 * SECOND
export const HOUR = 60 * MINUTE
export const DAY = 24 * HOUR

/** Reads a query parameter, for `key` options. */
export const query = (name) => (c) => c.req.query(name)
export const costInQuery = (c) => Number(c.req.query('cost') ?? 1)

/** An app with these layers before `/`. `app.errors` collects what reaches its error handler. */
export function appWith(layers, handler = (c) => c.text('ok')) {
  const app = Object.assign(new Hono(), { errors: [] })
  app.onError((error, c) => {
    app.errors.push(error)
    return c.text('error', 500)
  })
  app.get('/', ...[layers].flat(), handler)
  return app
}

/** The statuses of `count` requests, one after another. */
export async function statuses(app, count, path = '/', init = undefined) {
  const seen = []
  for (let i = 0; i < count; i++) seen.push((await app.request(path, init)).status)
  return seen
}

/** How many responses had each status. */
export async function byStatus(responses) {
  const counts = {}
  for (const { status } of await Promise.all(responses)) counts[status] = (counts[status] ?? 0) + 1
  return counts
}

/** A RateLimit or RateLimit-Policy field as `[name, parameters]` items, read by a strict parser. */
export function items(response, field = 'ratelimit') {
  return parseList(response.headers.get(field) ?? '').map(([name, parameters]) => [
    name,
    Object.fromEntries(parameters),
  ])
}

export const retryAfter = (response) => Number(response.headers.get('retry-after'))
