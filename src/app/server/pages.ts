// The pages and their assets. They load nothing from other hosts and run nothing inline.

import { type Context, Hono } from 'hono'
import type { Host } from './host.js'

const HEADERS = {
  'Content-Security-Policy':
    "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; object-src 'none'",
  'X-Content-Type-Options': 'nosniff',
  'Referrer-Policy': 'same-origin',
  'Cache-Control': 'no-cache',
}

/** What must still load under overload: a refusal needs a page to be shown on, and the dashboard is for just then. */
export const PAGE_PATHS = ['/', '/tables/*', '/dashboard']

export function pages(host: Host) {
  const serve = (path?: string) => async (c: Context) => {
    const file = await host.file(path ?? c.req.path)
    return file
      ? new Response(file.body, { headers: { ...Object.fromEntries(file.headers), ...HEADERS } })
      : c.notFound()
  }
  return new Hono()
    .on('GET', ['/', '/tables/:id'], serve('/index.html'))
    .get('/dashboard', serve('/dashboard.html'))
    .get('/assets/*', serve())
}
