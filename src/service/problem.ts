// The one place where a refusal becomes HTTP: an RFC 9457 problem, never cached, with a Retry-After
// unless waiting will not help.

import type { Reason, Refusal } from '../admission/core/gate.js'

const QUOTA_EXCEEDED = 'https://iana.org/assignments/http-problem-types#quota-exceeded'
const REDUCED_CAPACITY = 'https://iana.org/assignments/http-problem-types#temporary-reduced-capacity'

const PROBLEMS: Record<Reason, [status: 429 | 503, title: string, detail: string]> = {
  rate_limited: [429, 'Too many requests', 'You are sending requests too quickly.'],
  quota_exceeded: [429, 'Quota exceeded', 'Your allowance for this period is spent.'],
  too_many_concurrent: [429, 'Too many at once', 'You already have as many open as you are allowed.'],
  server_busy: [503, 'Server busy', 'The server is at capacity.'],
  server_full: [503, 'Server full', 'The server has no room for another.'],
  request_timeout: [503, 'Request timed out', 'The server did not finish in time.'],
  store_unavailable: [503, 'Limit unavailable', 'The server cannot check this limit right now.'],
  circuit_open: [
    503,
    'Dependency unavailable',
    'The server cannot call something that it relies on right now.',
  ],
}

export function statusOf(reason: Reason): 429 | 503 {
  return PROBLEMS[reason]?.[0] ?? 503
}

/** The JSON body of a refusal. */
export type RefusalProblem = {
  /** A URI for the kind of problem: one for every 429, and one for every 503. */
  type: string
  title: string
  status: 429 | 503
  /** A sentence to show to a person. */
  detail: string
  /** What a program should branch on. */
  code: Reason
  /** The names of the gates that refused. */
  'violated-policies': string[]
}

/** `RefusalProblem` as a JSON Schema. It is valid in OpenAPI 3.0 and 3.1. */
export const refusalProblemSchema = {
  type: 'object' as const,
  description: 'An RFC 9457 problem that says why the request was refused.',
  required: ['type', 'title', 'status', 'detail', 'code', 'violated-policies'],
  properties: {
    type: { type: 'string' as const, format: 'uri' },
    title: { type: 'string' as const },
    status: { type: 'integer' as const, enum: [429, 503] },
    detail: { type: 'string' as const, description: 'A sentence to show to a person.' },
    code: {
      type: 'string' as const,
      enum: /* @__PURE__ */ Object.keys(PROBLEMS) as Reason[],
      description: 'What a program should branch on.',
    },
    'violated-policies': {
      type: 'array' as const,
      items: { type: 'string' as const },
      description: 'The names of the limits that refused.',
    },
  },
}

export interface Problem {
  status: number
  headers: Record<string, string>
  body: string
}

/** Whole seconds, rounded up, at least 1 (also for NaN), and never so many that they print with an exponent. */
function retryAfterSeconds(refusal: Refusal): number {
  return Math.min(1e12, Math.max(1, Math.ceil((refusal.retryAfterMs || 0) / 1000)))
}

export function problem(
  refusal: Refusal,
  status: number = statusOf(refusal.reason),
  violated?: readonly string[],
): Problem {
  const headers: Record<string, string> = {
    'content-type': 'application/problem+json',
    'cache-control': 'no-store',
  }
  const seconds = retryAfterSeconds(refusal)
  // A crowd refused together must not come back together.
  const spread = status === 429 ? 0 : Math.min(30, Math.max(2, seconds / 4))
  if (!refusal.never) headers['retry-after'] = String(seconds + Math.floor(Math.random() * (spread + 1)))
  return { status, headers, body: bodyOf(refusal, status, violated) }
}

/** In a flood, each refusal says what the one before it did. */
let last: (Pick<Refusal, 'gate' | 'reason' | 'detail'> & { status: number; body: string }) | undefined

function bodyOf(refusal: Refusal, status: number, violated: readonly string[] | undefined): string {
  if (violated && violated.length > 1) return describe(refusal, status, violated)
  const { gate, reason, detail } = refusal
  if (last?.status !== status || last.gate !== gate || last.reason !== reason || last.detail !== detail)
    last = { gate, reason, detail, status, body: describe(refusal, status, [gate]) }
  return last.body
}

function describe(refusal: Refusal, status: number, violated: readonly string[]): string {
  // A rate or a quota that is the server's own must not be blamed on the caller, nor its figures told.
  const isOwn = status !== statusOf(refusal.reason)
  const [, title, usualDetail] = PROBLEMS[isOwn ? 'circuit_open' : refusal.reason]
  return JSON.stringify({
    type: status === 429 ? QUOTA_EXCEEDED : REDUCED_CAPACITY,
    title,
    status,
    detail: isOwn ? usualDetail : (refusal.detail ?? usualDetail),
    code: refusal.reason,
    'violated-policies': violated,
  } satisfies Record<keyof RefusalProblem, unknown>)
}

export function problemResponse(refusal: Refusal, status?: number): Response {
  const { body, ...init } = problem(refusal, status)
  return new Response(body, init)
}
