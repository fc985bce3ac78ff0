// Runs a request with an `Idempotency-Key` at most once, and gives its repeats the same answer.
//
// When it breaks: without the store nothing runs, and the caller gets a 503. If a process dies in the handler, nobody
// knows whether the request took effect, and its repeats are told so.

import type { Context, Env, Next } from 'hono'
import type { GateCounters } from '../../admission/core/counters.js'
import { createGate } from '../../admission/core/create-gate.js'
import type { Stats } from '../../admission/core/gate.js'
import { checker, show } from '../../admission/core/options.js'
import { type RefusalFields, refusal } from '../../admission/core/refusal.js'
import { bindStore } from '../../admission/stores/binding.js'
import { refusalFor } from '../../admission/stores/refusal.js'
import type { GateLayer } from '../layer.js'
import { refuse } from '../refusal-response.js'
import { stateOf } from '../request-state.js'
import { replaceResponse } from '../response.js'
import { outliveCancellation } from '../runtime/workers.js'
import { replay } from './answer.js'
import { Claim } from './claim.js'
import { type IdempotentOptions, settingsOf } from './options.js'
import { idempotencyProblem } from './problems.js'
import { type Found, RECORD_KIND } from './record.js'
import { fingerprintOf, parseKey } from './request.js'
import { holdsKey, runOnce } from './run-once.js'
import { claimer } from './waiting.js'

const SAFE_METHODS = ['GET', 'HEAD', 'OPTIONS']
const NEED_A_KEY = ['POST', 'PATCH']

/** The handler has not run, so a quota further out has nothing to charge for. */
function answer(c: Context, response: Response): void {
  const state = stateOf(c)
  state.isTurnedAway = true
  state.refused = true
  replaceResponse(c, response)
}

/**
 * Runs a request with an `Idempotency-Key` header at most once, and replays its answer to repeats.
 *
 * @example
 * app.post('/charges', idempotent({ name: 'charges', key: (c) => c.var.account, store }), createCharge)
 */
export function idempotent<E extends Env = Env>(options: IdempotentOptions<E>): GateLayer<E> {
  const check = checker('idempotent')
  const settings = settingsOf(check, options)
  const { leaseMs, ttlMs, maxRequestBytes } = settings
  const { name, storedName, store, clock } = bindStore(check, options, 'idempotent')

  // The layer shows in metrics through a gate, which itself turns nobody away.
  const repeats = { replayed: 0, in_progress: 0, mismatch: 0, unknown: 0, not_replayable: 0 }
  let counters!: GateCounters
  const gate = createGate(
    name,
    (own) => {
      counters = own
      const stats = (): Stats => ({ ...own.stats(), ...store.stats(storedName), repeats: { ...repeats } })
      return { perKey: false, enter: () => own.admit(), stats }
    },
    { clock },
  )
  const askFor = claimer(clock, counters, settings)

  async function callerOf(c: Context<E>): Promise<string> {
    const caller = await options.key(c)
    if ((typeof caller === 'string' && caller !== '') || Number.isFinite(caller)) return String(caller)
    throw new TypeError(
      `idempotent "${name}": key returned ${show(caller)}; it must return a string. The likely cause is the ` +
        'order of the middleware: mount this layer after the auth middleware that sets the key.',
    )
  }

  function answerToRepeat(c: Context, found: Exclude<Found, { state: 'claimed' }>): Response {
    if (found.state === 'answered') {
      repeats.replayed++
      return replay(c, found.answer)
    }
    const why = found.state === 'lapsed' ? 'unknown' : found.state
    repeats[why]++
    return idempotencyProblem(c, why, 'status' in found ? { 'original-status': found.status } : {})
  }

  async function handle(c: Context<E>, next: Next, header: string): Promise<void> {
    const idempotencyKey = parseKey(header)
    if (!idempotencyKey) return answer(c, idempotencyProblem(c, 'key_invalid'))
    const key = JSON.stringify([await callerOf(c), idempotencyKey])
    const fingerprint = await fingerprintOf(c, key, maxRequestBytes)
    if (!fingerprint)
      return answer(c, idempotencyProblem(c, 'request_too_large', { 'max-bytes': maxRequestBytes }))

    const at = { name: storedName, kind: RECORD_KIND, key }
    const run = { owner: crypto.randomUUID(), fingerprint, leaseMs, ttlMs }
    const claim = new Claim(store, at, run, (work) => outliveCancellation(c, work))
    const found = await askFor(claim, key)
    if ('failure' in found) return refuse(c, counters.refuse(undefined, refusalFor(found) as RefusalFields))
    if (found.state !== 'claimed') return answer(c, answerToRepeat(c, found))
    if (stateOf(c).innermost.isCancelled) {
      // A handler that starts with its signal aborted would only throw, and that would be the answer for good.
      await claim.end('released')
      return stateOf(c).isLate ? undefined : refuse(c, refusal(name, { reason: 'request_timeout' }))
    }
    counters.admitted++
    return runOnce(c, next, claim, settings.maxResponseBytes)
  }

  async function idempotent(c: Context<E>, next: Next): Promise<void> {
    const { method } = c.req
    if (SAFE_METHODS.includes(method) || holdsKey(c)) return next()
    const header = c.req.header('idempotency-key')
    if (header === undefined) {
      const isMissing = settings.required && NEED_A_KEY.includes(method)
      return isMissing ? answer(c, idempotencyProblem(c, 'key_missing')) : next()
    }
    const handling = handle(c, next, header)
    outliveCancellation(c, handling)
    return handling
  }

  return Object.assign(idempotent, { gates: [gate] })
}
