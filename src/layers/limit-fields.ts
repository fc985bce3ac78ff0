// The RateLimit and RateLimit-Policy fields of the IETF draft, one item per policy that applied, or the older
// X-RateLimit-* for the tightest. Only budgets are reported: capacity gates reveal no numbers.

import type { Context } from 'hono'
import { systemClock } from '../admission/core/clock.js'
import type { Budget, Gate } from '../admission/core/gate.js'
import type { RequestState } from './request-state.js'
import { setHeader } from './response.js'
import { hasHeader } from './runtime/has-header.js'
import { addPlainHeaders } from './runtime/light-response.js'

/** The largest integer a structured field can carry. */
const LARGEST = 999_999_999_999_999

const DRAFT_NAMES = ['RateLimit', 'RateLimit-Policy']
const LEGACY_NAMES = ['X-RateLimit-Limit', 'X-RateLimit-Remaining', 'X-RateLimit-Reset']

function seconds(ms: number): number {
  return Math.min(LARGEST, Math.ceil(ms / 1000))
}

/** What a gate's items have in common from one request to the next. */
interface Wording {
  readonly limit: number
  readonly windowMs: number
  readonly name: string
  readonly policy: string
}

const wordings = new WeakMap<Gate, Wording>()

function wordingOf(gate: Gate, { limit, windowMs }: Budget): Wording {
  const known = wordings.get(gate)
  if (known?.limit === limit && known.windowMs === windowMs) return known
  const name = JSON.stringify(gate.name)
  const wording = { limit, windowMs, name, policy: `${name};q=${limit};w=${seconds(windowMs)}` }
  wordings.set(gate, wording)
  return wording
}

/** Adds our items to any that the response came with, such as a proxied one's, in place of those we wrote before. */
function writeItems(c: Context, name: string, items: string, before: string | undefined): void {
  if (before === undefined) return setHeader(c, name, items, 'append')
  const present = c.res.headers.get(name) ?? before
  setHeader(c, name, present.includes(before) ? present.replace(before, () => items) : `${present}, ${items}`)
}

function isFromPage(c: Context): boolean {
  // No page can read a handshake's headers, and Deno throws if the request's are read once it has been upgraded.
  return c.res.status !== 101 && hasHeader(c, 'origin')
}

/** Lets a page on another origin read the named headers. */
function expose(c: Context, names: string[]): void {
  const present = c.res.headers.get('access-control-expose-headers')
  const known = present?.toLowerCase().split(/\s*,\s*/) ?? []
  const missing = names.filter((name) => !known.includes(name.toLowerCase()))
  if (missing.length)
    setHeader(c, 'access-control-expose-headers', [present ?? [], missing].flat().join(', '))
}

/** Writes the fields for every gate the request has met so far. */
export function writeLimitFields(c: Context, state: RequestState): void {
  let policies = ''
  let limits = ''
  let tightest: { limit: number; remaining: number; resetAt: number } | undefined
  for (const { settings, dryRun, acquisitions } of state.admissions) {
    const { headers } = settings
    if (!headers || dryRun) continue
    for (const { gate, entry, isPrivate } of acquisitions) {
      const budget = isPrivate ? undefined : entry?.budget
      if (!entry || !budget || budget.limit > LARGEST || budget.remaining > LARGEST) continue
      const { limit, remaining } = budget
      const retryAfter = entry.ok || !state.refused ? null : c.res.headers.get('retry-after')
      const isRetryTime = retryAfter !== null && /^\d{1,15}$/.test(retryAfter)
      const resetS = isRetryTime
        ? Number(retryAfter)
        : seconds((entry.ok ? entry.horizonMs : entry.retryAfterMs) ?? budget.resetMs)
      if (headers === true) {
        const { name, policy } = wordingOf(gate, budget)
        const item = `${name};r=${remaining};t=${resetS}`
        policies = policies ? `${policies}, ${policy}` : policy
        limits = limits ? `${limits}, ${item}` : item
      } else if (!tightest || !entry.ok || remaining < tightest.remaining) {
        const now = (gate.clock ?? systemClock).wall()
        tightest = { limit, remaining, resetAt: seconds(now + (entry.ok ? budget.resetMs : resetS * 1000)) }
      }
    }
  }
  if (policies) {
    if (state.seal || !addPlainHeaders(c, { 'ratelimit-policy': policies, ratelimit: limits })) {
      writeItems(c, 'ratelimit-policy', policies, state.limitFields?.[0])
      writeItems(c, 'ratelimit', limits, state.limitFields?.[1])
    }
    state.limitFields = [policies, limits]
  }
  if (tightest) {
    setHeader(c, 'x-ratelimit-limit', String(tightest.limit))
    setHeader(c, 'x-ratelimit-remaining', String(tightest.remaining))
    // As in express-rate-limit and GitHub's API, this one is a Unix time.
    setHeader(c, 'x-ratelimit-reset', String(tightest.resetAt))
  }
  if (!isFromPage(c)) return
  expose(c, [
    ...(state.refused && c.res.headers.has('retry-after') ? ['Retry-After'] : []),
    ...(policies ? DRAFT_NAMES : []),
    ...(tightest ? LEGACY_NAMES : []),
  ])
}
