// Why a provider turned a call away, where the status does not say. A 429 may be about one prompt or an unpaid bill,
// and then neither waiting nor slowing down helps. The caller still gets the whole response, unread.

import type { Clock } from '../admission/core/clock.js'
import { readLimits } from './follow-limits/limit-headers.js'
import { hasUnreadBody, isResponse } from './http.js'
import { peekBody } from './peek-body.js'

export type Rejection = 'too_large' | 'no_credit' | 'secondary_limit' | 'in_progress'

const WORDING: [Rejection, statuses: number[], RegExp][] = [
  ['too_large', [429], /request too large/i],
  ['no_credit', [429], /insufficient[_ ](quota|balance|credit)|credit balance/i],
  ['no_credit', [429], /billing_(hard_limit|not_active)/i],
  ['secondary_limit', [403, 429], /secondary rate limit/i],
  ['in_progress', [409], /idempotency_(in_progress|key_in_use)/],
]

const EXCERPT = { maxBytes: 4096, maxMs: 500 }
/** A call that does not fit in this share of a budget of tokens is unlikely ever to fit. */
const NEARLY_FULL = 0.9

const excerpts = new WeakMap<Response, Promise<string>>()

/** The start of an error's body, or as much of it as comes promptly. */
export async function excerptOf(response: Response, clock: Clock): Promise<string> {
  if (!excerpts.has(response) && hasUnreadBody(response)) {
    const text = peekBody(response, { ...EXCERPT, clock }).then(
      ({ start }) => start.slice(0, EXCERPT.maxBytes).text(),
      // If the body breaks, the caller finds that out from its own copy.
      () => '',
    )
    excerpts.set(response, text)
  }
  return excerpts.get(response) ?? ''
}

/** Anthropic words an oversize prompt like any other 429. Only its headers differ. */
function hasFullBudget({ headers }: Response, clock: Clock): boolean {
  const limits = readLimits(headers, clock.wall())
  const tokens = limits.filter(({ name }) => name.endsWith('tokens'))
  return (
    tokens.length > 0 &&
    tokens.every(({ remaining, limit = Infinity }) => remaining >= NEARLY_FULL * limit) &&
    limits.every(({ remaining }) => remaining > 0)
  )
}

export async function rejectionOf(response: Response, clock: Clock): Promise<Rejection | undefined> {
  const possible = WORDING.filter(([, statuses]) => statuses.includes(response.status))
  if (possible.length === 0) return undefined
  const text = await excerptOf(response, clock)
  const worded = possible.find(([, , wording]) => wording.test(text))?.[0]
  return worded ?? (response.status === 429 && hasFullBudget(response, clock) ? 'too_large' : undefined)
}

/** Whether the provider says to try again, if it says. A replayed answer would only be replayed again. */
export function shouldRetry(output: unknown): boolean | undefined {
  if (!isResponse(output) || output.status < 400) return undefined
  const said = output.headers.get('x-should-retry') ?? output.headers.get('stripe-should-retry')
  if (said === 'false' || output.headers.get('idempotent-replayed') === 'true') return false
  return said === 'true' || undefined
}

/** Whether this provider would give the same answer to another try, however late. */
export async function isFinal(response: Response, clock: Clock): Promise<boolean> {
  const rejection = await rejectionOf(response, clock)
  return rejection === 'too_large' || rejection === 'no_credit' || shouldRetry(response) === false
}
