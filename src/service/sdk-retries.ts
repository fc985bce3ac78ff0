// Keeps an SDK's own retries from multiplying ours. An SDK that obeys a header is told when not to retry. When one
// sends a failed call again, the repeat is recognised and counts as that call's next try: within its attempts, and
// paid from the budget. A repeat that may not go out gets the last failure again.
//
// When it breaks: a repeat that is not recognised is a new call, whose retries the budget still bounds.

import type { Clock } from '../admission/core/clock.js'
import { hashKey } from '../admission/core/keys.js'
import { accountOf } from './credentials.js'
import { isRequest, withBody } from './http.js'
import { excerptOf } from './rejection.js'
import { type Result, responseIn } from './result.js'
import { retryAfterMs } from './retry-after.js'

/** How far a call has got. */
export interface Call<O> {
  tries: number
  /** Of the last try. `unsafe` may have taken effect, so only the caller can repeat it. No try would better `final`. */
  verdict: 'done' | 'left' | 'retry' | 'in_progress' | 'unsafe' | 'final'
  /** What giving up would return. */
  best?: Result<O> | undefined
  idempotencyKey?: string | undefined
  /** How often the SDK has sent it again. */
  repeats?: number
}

/** The default budget for an SDK's calls. Its repeats go on after the calls have ended, and draw the floor twice. */
export const SDK_BUDGET = { ratio: 0.15, minPerSecond: 5 }

/** `openai`, `@anthropic-ai/sdk` and the other SDKs that Stainless generates number their tries. */
const RETRY_COUNT = 'x-stainless-retry-count'
/** `ai` does not, so only the time tells its repeat from a new call with the same prompt. */
const AI_WAITS_MS = [2000, 4000]
/** Both wait as long as the provider asks, up to this. */
const LONGEST_ASKED_MS = 60_000
const DUE = { earlyMs: 50, lateMs: 2000, forgottenMs: 30_000 }
const MOST_CALLS = 2000

export function isFromSdk(input: unknown): input is Request {
  if (!isRequest(input)) return false
  return input.headers.has(RETRY_COUNT) || /\bai-sdk\//.test(input.headers.get('user-agent') ?? '')
}

async function digestOf(request: Request): Promise<string> {
  return hashKey(`${request.method} ${request.url} ${accountOf(request)} ${await request.text()}`)
}

export class SdkRetries {
  /** Of a response they keep the head and the start of the body, and so hold no connection. */
  #failed: { digest: string; dueAt: number; call: Call<unknown>; head?: ResponseInit; text?: string }[] = []

  constructor(private readonly clock: Clock) {}

  /** The failed call that this request repeats, if there is one. */
  async recall<O>(request: Request, copy: () => unknown): Promise<Call<O> | undefined> {
    if (request.headers.get(RETRY_COUNT) === '0') return undefined
    const now = this.clock.now()
    this.#failed = this.#failed.filter(({ dueAt }) => now <= dueAt + DUE.forgottenMs)
    const digest = this.#failed.length > 0 && (await digestOf(copy() as Request))
    const isNumbered = request.headers.has(RETRY_COUNT)
    const failure = this.#failed.findLast(
      (each) => each.digest === digest && (isNumbered || now >= each.dueAt - DUE.earlyMs),
    )
    if (!failure) return undefined
    this.#failed.splice(this.#failed.indexOf(failure), 1)
    const { dueAt, call, head, text } = failure
    if (head) call.best = { threw: false, output: new Response(text || null, head) }
    // It may be a busy process's repeat or a new call, so it goes out if the budget can pay.
    const isLate = !isNumbered && now > dueAt + DUE.lateMs
    if (isLate) Object.assign(call, { tries: 0, idempotencyKey: undefined })
    if (isLate || call.verdict !== 'final') call.verdict = 'retry'
    return call as Call<O>
  }

  /** Prepares for the repeat of a call whose SDK is about to get its failure. */
  async giveUp(request: Request, copy: () => unknown, call: Call<unknown>): Promise<void> {
    const response = responseIn(call.best)
    const isStripe = request.headers.has('x-stripe-client-user-agent')
    const isNumbered = request.headers.has(RETRY_COUNT)
    if ((isStripe || isNumbered) && call.verdict !== 'unsafe' && response && !response.body?.locked) {
      const output = withBody(response, response.body)
      output.headers.set(isStripe ? 'stripe-should-retry' : 'x-should-retry', 'false')
      call.best = { threw: false, output }
      return
    }
    const { repeats = 0 } = call
    // Stainless SDKs abort a try that they find too slow, and then repeat it.
    const usualMs = isNumbered ? 0 : call.verdict === 'left' ? undefined : AI_WAITS_MS[repeats]
    if (!isFromSdk(request) || usualMs === undefined) return
    const askedMs = (response && retryAfterMs(response.headers, this.clock.wall())) ?? Infinity
    const { status = 0, statusText, headers } = response ?? {}
    const digest = await digestOf(copy() as Request)
    const text = response && (await excerptOf(response, this.clock))
    const head = response && { status: Math.min(status, 599), statusText, headers }
    const dueAt = this.clock.now() + (askedMs < LONGEST_ASKED_MS ? askedMs : usualMs)
    const next = { ...call, best: response ? undefined : call.best, repeats: repeats + 1 }
    this.#failed.push({ digest, dueAt, call: next, head, text })
    if (this.#failed.length > MOST_CALLS) this.#failed.shift()
  }
}
