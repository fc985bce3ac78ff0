// The answer to a request whose deadline has passed.

import type { Context } from 'hono'
import { type Clock, within } from '../../admission/core/clock.js'
import type { GateCounters } from '../../admission/core/counters.js'
import type { Refusal } from '../../admission/core/gate.js'
import type { InFlight } from '../../admission/core/in-flight.js'
import { tracer } from '../../admission/core/trace.js'
import { answerEarly, cutUpload } from '../answer-early.js'
import type { OnRefusal } from '../layer.js'
import { inPlaceOf, refusalResponse, sendRefusal } from '../refusal-response.js'
import { stateOf } from '../request-state.js'
import { routeName } from '../route-name.js'

/** What the handler may have said about a body that will now not be sent. */
const BODY_HEADERS = [
  'content-length',
  'content-encoding',
  'content-disposition',
  'transfer-encoding',
  'etag',
  'location',
]

/** The longest that `onRefusal` may delay an answer that is already due. */
const LONGEST_HOOK_MS = 1000

/** One `deadline` layer's settings and counts. */
export interface Deadline {
  ms: number
  /** Nobody asked for this length. It gives way to a deadline that somebody did ask for, and to a steady upload. */
  isDefault: boolean
  readonly dryRun: boolean
  readonly clock: Clock
  readonly counters: GateCounters
  readonly overdue: InFlight
  readonly onRefusal: OnRefusal | undefined
}

/** The refusal for a deadline that has passed, counted. */
export function timeUp(c: Context, { counters, dryRun }: Deadline): Refusal {
  const refusal = counters.refuse({ dryRun }, { reason: 'request_timeout', route: routeName(c) })
  tracer?.refusal(refusal, dryRun)
  return refusal
}

/** Seals in the 503 and aborts the request's signal at once. Resolves when the hook has had its say. */
export function expire(c: Context, deadline: Deadline, hook: OnRefusal | undefined, work: Promise<unknown>) {
  const { ms, clock, counters } = deadline
  const state = stateOf(c)
  counters.timeouts++
  const refusal = timeUp(c, deadline)
  const standard = refusalResponse(c, refusal)
  for (const name of BODY_HEADERS) standard.headers.delete(name)

  state.timedOut = true
  state.isLate = true
  const replace = answerEarly(c, standard, work, clock)
  const reason = new DOMException(`The request passed its deadline of ${ms} ms`, 'TimeoutError')
  state.abort(reason)

  const ask = async (): Promise<unknown> => hook?.(c, refusal)
  const answering = (async () => {
    // A hook that has used up the time is not asked again.
    const mayAsk = hook && !state.isInHook
    const own = mayAsk && (await within(clock, Math.min(ms, LONGEST_HOOK_MS), ask().catch(console.error)))
    if (own instanceof Response) replace(inPlaceOf(standard, own))
    cutUpload(c, reason)
    await sendRefusal(c, refusal)
  })()
  state.abandon(answering)
  return answering
}
