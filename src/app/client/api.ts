/** Calls to the server, typed by its routes. A call always ends, and its failure is a value that says why. */

import type { Problem, Routes } from '../protocol.js'

const TIMEOUT_MS = 10_000

export type Failure = {
  ok: false
  code: Problem['code'] | 'unreachable'
  gates: string[]
  detail?: string
  retryAfterMs?: number
}

export const UNREACHABLE: Failure = { ok: false, code: 'unreachable', gates: [] }

type Body<Route extends keyof Routes> = Routes[Route] extends { body?: infer Sent } ? Sent : never
type Reply<Route extends keyof Routes> = Routes[Route] extends { reply: infer Got } ? Got : unknown
type Outcome<Route extends keyof Routes> = { ok: true; reply: Reply<Route> } | Failure
type Request<Route extends keyof Routes> = { id?: string; body?: Body<Route> }

export async function call<Route extends keyof Routes>(
  route: Route,
  { id = '', body }: Request<Route> = {},
): Promise<Outcome<Route>> {
  const [method, path = ''] = route.split(' ')
  try {
    const response = await fetch(path.replace(':id', encodeURIComponent(id)), {
      method,
      signal: AbortSignal.timeout(TIMEOUT_MS),
      ...(body && { headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(body) }),
    })
    const reply = response.status === 204 ? undefined : await response.json()
    return response.ok ? { ok: true, reply } : failureOf(reply, response.headers)
  } catch {
    return UNREACHABLE
  }
}

function failureOf(problem: Problem, headers: Headers): Failure {
  const seconds = Number(headers.get('Retry-After'))
  return {
    ok: false,
    code: problem.code,
    gates: problem['violated-policies'] ?? [],
    detail: problem.detail,
    retryAfterMs: seconds > 0 ? seconds * 1000 : undefined,
  }
}
