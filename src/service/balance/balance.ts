// Spreads calls over services by the power of two choices: of two drawn at random, the less loaded gets the call.
// The call moves on to another when a service's own gate refuses, and, within a retry budget, when the provider says
// to come back later or has no credit. Any other result is the caller's: repeating a call is `retry`'s job.

import { type Clock, clockOf } from '../../admission/core/clock.js'
import { refusal } from '../../admission/core/refusal.js'
import { isGate } from '../../admission/core/ticket.js'
import { FETCH_CALL } from '../fetch-with.js'
import { hasBody, isResponse, isSafeToRepeat, isTransient } from '../http.js'
import { recent } from '../recent.js'
import { RefusedError, refusalOf } from '../refused-error.js'
import { isFinal, rejectionOf } from '../rejection.js'
import { copier } from '../replay.js'
import type { FailureOptions, Result } from '../result.js'
import { attempt, checkOptions, drop, judge, responseIn, unwrap } from '../result.js'
import { retryAfterMs } from '../retry-after.js'
import { retryBudget } from '../retry-budget.js'
import type { Service } from '../service.js'
import { Load, type Moment } from './load.js'

export interface BalanceOptions<O = unknown> extends FailureOptions<O> {
  /** Whether an output counts against its service. By default 401 to 403 do, and what `retry` would repeat. */
  failed?: ((output: O) => boolean) | undefined
  /** The source of the two choices, `Math.random` by default. */
  random?: (() => number) | undefined
  clock?: Clock | undefined
}

/** An API key that is revoked or out of credit is turned away quickly, and would otherwise look the best. */
function isServiceFault(output: unknown): boolean {
  return isTransient(output) || (isResponse(output) && output.status >= 401 && output.status <= 403)
}

/**
 * One service that sends each call to the better of two, by load, recent latency and recent failures. A list
 * given as a function is read at each call, and must return the same function for the same service.
 *
 * @example
 * const complete = retry()(balance([first, second, third]))
 */
export function balance<I, O>(
  services: readonly Service<I, O>[] | (() => readonly Service<I, O>[]),
  options: BalanceOptions<O> = {},
): Service<I, O> {
  type Member = Service<I, O>
  const check = checkOptions('balance', options, ['random', 'clock'])
  const random = check.callback('random', options.random ?? Math.random)
  const clock = clockOf(check, options.clock)
  const rules = { ...options, failed: options.failed ?? isServiceFault }
  const loads = new WeakMap<Member, Load>()
  const failures = {
    ofObjects: new WeakMap<object, Set<Member>>(),
    ofOthers: new Map<unknown, Set<Member>>(),
  }
  const budget = retryBudget({ clock })
  let calls = 0
  const now = (): Moment => ({ ms: clock.now(), calls })

  function list(): readonly Member[] {
    const members = typeof services === 'function' ? services() : services
    if (Array.isArray(members) && members.every((each) => typeof each === 'function' && !isGate(each)))
      return members
    return check.fail('services', members, 'an array of services, or a function that returns one at once')
  }
  if (typeof services !== 'function' && list().length === 0) {
    check.fail('the number of services', 0, 'at least 1')
  }

  function loadOf(service: Member): Load {
    const load = loads.get(service) ?? new Load(now)
    loads.set(service, load)
    return load
  }

  function choose(among: readonly Member[]): Member {
    const index = Math.floor(random() * among.length)
    const first = among[index] as Member
    const second = among[(index + 1 + Math.floor(random() * (among.length - 1))) % among.length] as Member
    return loadOf(first).isAbove(loadOf(second)) ? second : first
  }

  /** The services that have failed this call, so that its retry can go to another. */
  function failedBy(input: I, signal: AbortSignal | undefined): Set<Member> {
    // Outside `fetchWith` many calls may share a signal, so a call is known by its input.
    const call = (FETCH_CALL.find(signal) ?? input) as object
    if (Object(call) !== call) return recent(failures.ofOthers, call, () => new Set())
    const failed = failures.ofObjects.get(call) ?? new Set()
    failures.ofObjects.set(call, failed)
    return failed
  }

  /** How long the service that gave this result is of no use, if it says so and another may take the call. */
  async function unavailableForMs(input: I, result: Result<O>, hasFailed: boolean) {
    const refused = result.threw && refusalOf(result.error)
    if (refused) return refused.never ? Infinity : (refused.retryAfterMs ?? 0)
    const response = responseIn(result)
    if (!response || !hasFailed || !isSafeToRepeat(input, response)) return undefined
    if ((await rejectionOf(response, clock)) === 'no_credit') return Infinity
    if (await isFinal(response, clock)) return undefined
    return retryAfterMs(response.headers, clock.wall()) || undefined
  }

  return async function balanced(input, signal) {
    calls++
    budget.deposit()
    const copy = hasBody(input) ? await copier(input, signal) : () => input
    const failed = failedBy(input, signal)
    /** What the services that passed the call on gave. */
    const passed: { result: Result<O>; waitMs: number }[] = []
    try {
      for (let left = list(); left.length > 0; ) {
        signal?.throwIfAborted()
        if (left.every((service) => failed.has(service))) failed.clear()
        const service = choose(left.filter((each) => !failed.has(each)))
        left = left.filter((each) => each !== service)
        const [result, outcome] = await loadOf(service).measure(async () => {
          const result = await attempt(service, copy?.() ?? input, signal)
          return [result, judge(result, signal, rules)]
        })
        if (outcome === 'failed') failed.add(service)
        if (outcome === 'ok') failed.clear()

        const waitMs = await unavailableForMs(input, result, outcome === 'failed')
        const isSpent = !copy && hasBody(input) && (!result.threw || input.bodyUsed || input.body.locked)
        if (waitMs === undefined || isSpent) return unwrap(result)
        passed.push({ result, waitMs })
        if (!result.threw && left.length > 0 && !budget.withdraw()) break
      }
      // An answer before a refusal, and then the shortest wait.
      passed.sort((a, b) => Number(a.result.threw) - Number(b.result.threw) || a.waitMs - b.waitMs)
      const best = passed.shift()
      if (best) return unwrap(best.result)
      throw new RefusedError(refusal('balance', { reason: 'server_busy', cause: 'no_services' }))
    } finally {
      for (const { result } of passed) drop(result)
    }
  }
}
