// GCRA: `cost` fits from the instant
//
//   since + (spent + cost - burst) x window / limit
//
// where `spent` units have been charged since the bucket was last full, at `since`. The usual single
// "theoretical arrival time" adds window / limit per call and so piles up rounding; keeping the two numbers
// apart rounds once. The decisions are those of a token bucket.

import { type Algorithm, type Policy, plus, US_PER_MS } from './algorithm.js'

type Bucket = readonly [fullAt: number, since: number, spent: number]

function refillTime(policy: Policy, units: number): number {
  return Math.ceil((units * policy.windowMs * US_PER_MS) / policy.limit)
}

function refilled(policy: Policy, elapsed: number): number {
  return (Math.max(0, elapsed) * policy.limit) / (policy.windowMs * US_PER_MS)
}

function bucket(policy: Policy, since: number, spent: number): Bucket {
  return [since + refillTime(policy, spent), since, spent]
}

export const gcra: Algorithm<Bucket> = {
  width: 3,

  left: (policy, state, now) =>
    Math.min(policy.burst, policy.burst - state[2] + refilled(policy, now - state[1])),

  fitsAt(policy, state, now, cost) {
    const over = plus(state[2], cost - policy.burst)
    return over > 0 ? state[1] + refillTime(policy, over) : now
  },

  charge(policy, state, now, cost) {
    // A live state can be full under this policy if it was written under a slower one.
    if (!state || state[1] + refillTime(policy, state[2]) <= now) return bucket(policy, now, cost)
    // Fold away whole windows, so that the numbers stay small. Those a refund can reach back to stay.
    const window = policy.windowMs * US_PER_MS
    const folded = Math.max(0, Math.floor((now - state[1]) / window) - Math.ceil(policy.burst / policy.limit))
    return bucket(policy, state[1] + folded * window, plus(state[2], cost - folded * policy.limit))
  },

  refund(policy, state, now, receipt, amount) {
    if (receipt.at < state[1]) return state
    const back = Math.min(amount, state[2], receipt.cost - refilled(policy, now - receipt.at))
    return back > 0 ? bucket(policy, state[1], plus(state[2], -back)) : state
  },
}
