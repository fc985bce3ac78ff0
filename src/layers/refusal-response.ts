// How a layer answers with a refusal. It is returned, never thrown, so no error handler has to know of it.

import type { Context, Env } from 'hono'
import type { StatusCode } from 'hono/utils/http-status'
import type { Refusal } from '../admission/gate.js'
import { problem } from '../service/problem.js'
import { RefusedError } from '../service/refused-error.js'
import type { OnRefusal } from './layer.js'
import { writeLimitFields } from './limit-fields.js'
import { stateOf } from './request-state.js'
import { replaceResponse, setHeader } from './response.js'
import { refuseUpgrade, upgradingSocket } from './runtime/node.js'

export interface RefusalTerms<E extends Env> {
  onRefusal?: OnRefusal<E> | undefined
  /** Every gate that refused, if there were several. */
  violated?: readonly string[] | undefined
  status?: number | undefined
}

/** The problem response, with whatever headers earlier middleware has prepared. */
export function refusalResponse(
  c: Context,
  refusal: Refusal,
  status?: number,
  violated?: readonly string[],
): Response {
  const built = problem(refusal, status, violated)
  return c.newResponse(built.body, built.status as StatusCode, built.headers)
}

/** Makes the refusal the context's response. Stays synchronous when it can, since refusals must be cheap. */
export function refuse<E extends Env>(
  c: Context<E>,
  refusal: Refusal,
  terms: RefusalTerms<E> = {},
): Promise<void> | undefined {
  const standard = refusalResponse(c, refusal, terms.status, terms.violated)
  const { onRefusal } = terms
  if (!onRefusal) {
    replaceResponse(c, standard)
    return send(c)
  }
  return (async () => {
    const own = await onRefusal(c, refusal)
    if (own instanceof Response) {
      c.res = own
      const retryAfter = standard.headers.get('retry-after')
      if (retryAfter && !c.res.headers.has('retry-after')) setHeader(c, 'retry-after', retryAfter)
    } else {
      // Built again, to take in any header that the hook has set.
      replaceResponse(c, refusalResponse(c, refusal, terms.status, terms.violated))
    }
    await send(c)
  })()
}

function send(c: Context): Promise<void> | undefined {
  const state = stateOf(c)
  state.refused = true
  writeLimitFields(c, state)
  const socket = upgradingSocket(c)
  return socket && refuseUpgrade(socket, c.res)
}

/** Answers a `RefusedError` that the app's own error handler has made a plain 500 of. */
export function answerEscapedRefusal(c: Context): Promise<void> | undefined {
  if (!(c.error instanceof RefusedError)) return undefined
  return c.res.status === 500 ? refuse(c, c.error.refusal, { status: 503 }) : send(c)
}

/** A dry run refuses nobody, not even when its hook fails. */
export async function reportDryRun<E extends Env>(
  c: Context<E>,
  refusal: Refusal,
  onRefusal: OnRefusal<E> | undefined,
): Promise<void> {
  try {
    await onRefusal?.(c, Object.assign(refusal, { dryRun: true } as const))
  } catch (error) {
    console.error(error)
  }
}
