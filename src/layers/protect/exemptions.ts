// Exemptions for health checks and static assets. A failed probe gets a merely busy server restarted, and one
// page load asks for dozens of assets. No header earns an exemption, and an upgrade never has one.

import type { Context, Env } from 'hono'
import type { RouterRoute } from 'hono/types'
import type { Clock } from '../../admission/core/clock.js'
import type { Checker } from '../../admission/core/options.js'
import { rate } from '../../admission/rate/rate.js'
import { locatorOf } from '../address/client-address.js'
import { routesOf } from '../runtime/matched-routes.js'

/**
 * The paths that `protect` lets through uncounted, for GET and HEAD, unless `exempt` replaces them. They count
 * from the root, and from the base path of the app that `protect` is mounted on.
 */
export const defaultExemptions: readonly string[] = /* @__PURE__ */ Object.freeze([
  '/health',
  '/healthz',
  '/livez',
  '/ready',
  '/readyz',
  '/metrics',
  '/favicon.ico',
  '/assets/*.*',
  '/static/*.*',
])

/** Exact paths, whole folders (`/docs/*`) and a folder's static files (`/assets/*.*`), or a predicate. */
export type Exempt<E extends Env> = readonly string[] | ((c: Context<E>) => boolean)

/** It is released once the request has its answer. */
type Exemption = { release(): void }

const FREE: Exemption = { release() {} }

/** Deno leaves `/assets/../api` as it was sent, and a handler that parses the URL would then serve `/api`. */
const PARENT_SEGMENT = /[/\\]\.\.([/\\]|$)/

/** What a page loads. Documents and data, such as `.html`, `.json` and `.pdf`, are often made for each request. */
const STATIC_FILE = /\.(m?js|css|map|wasm|png|jpe?g|gif|webp|avif|svg|ico|woff2?|[ot]tf|eot|webmanifest)$/i

const PAGE_OR_DATA = /^(text\/html|application\/json)/i

const isForFiles = (pattern: string): boolean => pattern.endsWith('*.*')

/** A route such as `/assets/:id` is the app's own work, whatever the caller puts at the end of the id. */
function isStaticFile(c: Context, folder: string): boolean {
  const hasParameter = ({ path }: RouterRoute): boolean =>
    path.includes(folder) && path.includes(':', path.indexOf(folder))
  return STATIC_FILE.test(c.req.path) && !routesOf(c).some(hasParameter)
}

/** The path as the app that the layer is mounted on would write it. A parameter of the base takes one segment. */
function withoutBasePath(c: Context): string {
  const base = routesOf(c)[c.req.routeIndex]?.basePath ?? ''
  const depth = base.replace(/\{.*?\}/g, '').match(/[^/]+/g)?.length ?? 0
  const segments = c.req.path.split('/').slice(1)
  return `/${segments.slice(depth).join('/')}`
}

function matches(pattern: string, path: string, c: Context): boolean {
  if (!pattern.endsWith('*')) return path === pattern
  const folder = pattern.slice(0, pattern.indexOf('*'))
  return isForFiles(pattern)
    ? path.startsWith(folder) && isStaticFile(c, folder)
    : `${path}/`.startsWith(folder)
}

function checkPatterns(check: Checker, patterns: readonly string[]): readonly string[] {
  if (!Array.isArray(patterns))
    check.fail('exempt', patterns, 'an array of paths, or a function of the context')
  for (const pattern of patterns) {
    if (typeof pattern !== 'string' || !/^(?=\/)(\/(?!:)[^*?/]*)*(\/\*(\.\*)?)?$/.test(pattern)) {
      check.fail(
        'an entry of exempt',
        pattern,
        'an exact path such as "/health", a folder such as "/docs/*", or its static files, "/assets/*.*"',
      )
    }
  }
  return patterns
}

function pathMatcher(patterns: readonly string[]): (c: Context) => 'path' | 'file' | undefined {
  const stems = patterns.map((pattern) => pattern.replace(/\/\*.*/, '').replace(/\W/g, '\\$&'))
  const anyStem = new RegExp(stems.join('|'))
  return (c) => {
    const { method, path } = c.req
    // Most requests end here, and are spared working out the base path.
    if ((method !== 'GET' && method !== 'HEAD') || !anyStem.test(path) || PARENT_SEGMENT.test(path)) return
    const spellings = [path, withoutBasePath(c)]
    const found = patterns.filter((pattern) => spellings.some((each) => matches(pattern, each, c)))
    if (found.length > 0) return found.every(isForFiles) ? 'file' : 'path'
  }
}

/**
 * A file that does not exist may fall through to a catch-all page, and only the answer shows that it has. So each
 * request for a file is charged to its caller, and refunded unless a page or data came back.
 */
function fileAllowance(clock: Clock): (c: Context) => Exemption | undefined {
  const pages = rate({ name: 'static-files', limit: 10, windowMs: 60_000, burst: 500, clock })
  return (c) => {
    const permit = pages.enter({ key: locatorOf(c)(c) })
    if (!permit.ok) return undefined
    return {
      release: () => permit.settle(PAGE_OR_DATA.test(c.res.headers.get('content-type') ?? '') ? 1 : 0),
    }
  }
}

/** Returns the function that gives a request its exemption, if it has one. */
export function exemptions<E extends Env>(
  check: Checker,
  clock: Clock,
  exempt: Exempt<E> = defaultExemptions,
): (c: Context<E>) => Exemption | undefined {
  if (exempt?.constructor.name === 'AsyncFunction')
    check.fail('exempt', exempt, 'synchronous; skip may be async')
  // Only `true` exempts: a promise would otherwise exempt everything.
  const kindOf: (c: Context<E>) => unknown =
    typeof exempt === 'function' ? (c) => exempt(c) === true : pathMatcher(checkPatterns(check, exempt))
  const allowFile = fileAllowance(clock)
  return (c) => {
    const kind = kindOf(c)
    if (!kind || /websocket/i.test(c.req.header('upgrade') ?? '')) return undefined
    return kind === 'file' ? allowFile(c) : FREE
  }
}
