// `decide` for GCRA, folded into one function that works on the table's own numbers. The default algorithm in
// the default store is on nearly every request's path, and this takes half the time of going through the pure
// functions. A property test holds the two to the same verdicts and states.

import { type Policy, plus, US_PER_MS } from '../../algorithms/algorithm.js'
import type { Verdict } from '../../algorithms/decide.js'

/** Charges a cost above 0, if it fits, to the state at `numbers[at]`. */
export function gcraInPlace(
  policy: Policy,
  numbers: Float64Array,
  at: number,
  now: number,
  cost: number,
): Verdict {
  const { limit, burst, windowMs } = policy
  const window = windowMs * US_PER_MS
  let fullAt = numbers[at] as number
  let since = numbers[at + 1] as number
  let spent = numbers[at + 2] as number

  const over = fullAt > now ? plus(spent, cost - burst) : 0
  const wait = over > 0 ? Math.min(since + Math.ceil((over * windowMs * US_PER_MS) / limit), fullAt) - now : 0
  if (wait <= 0) {
    if (fullAt <= now || since + Math.ceil((spent * windowMs * US_PER_MS) / limit) <= now) {
      since = now
      spent = cost
    } else {
      const folded =
        now - since < window ? 0 : Math.max(0, Math.floor((now - since) / window) - Math.ceil(burst / limit))
      since += folded * window
      spent = plus(spent, cost - folded * limit)
    }
    fullAt = since + Math.ceil((spent * windowMs * US_PER_MS) / limit)
    numbers[at] = fullAt
    numbers[at + 1] = since
    numbers[at + 2] = spent
  }

  const left = burst - spent + (now > since ? ((now - since) * limit) / window : 0)
  return {
    ok: wait <= 0,
    at: now,
    remaining: left < 0 ? 0 : left > burst ? burst : Math.floor(left),
    resetMs: Math.ceil((fullAt - now) / US_PER_MS),
    retryAfterMs: wait > 0 ? Math.ceil(wait / US_PER_MS) : 0,
  }
}
