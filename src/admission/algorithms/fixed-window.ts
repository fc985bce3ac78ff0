// A count that starts again with each window. Quotas are the same count over calendar periods.

import { type Algorithm, type Policy, plus } from './algorithm.js'
import { windowAround } from './window.js'

type Count = readonly [fullAt: number, lastAt: number, used: number]

function used(policy: Policy, state: Count | undefined, now: number): number {
  return state && state[1] >= windowAround(policy, now)[0] ? state[2] : 0
}

export const fixedWindow: Algorithm<Count> = {
  width: 3,

  left: (policy, state, now) => plus(policy.limit, -used(policy, state, now)),

  fitsAt: (policy, state, now, cost) =>
    plus(used(policy, state, now), cost) <= policy.limit
      ? now
      : windowAround(policy, Math.max(now, state[1]))[1],

  charge(policy, state, now, cost) {
    const at = Math.max(now, state?.[1] ?? now)
    return [windowAround(policy, at)[1], at, plus(used(policy, state, at), cost)]
  },

  refund(_policy, state, now, _receipt, amount) {
    const rest = plus(state[2], -amount)
    return rest > 0 ? [state[0], state[1], rest] : [now, state[1], 0]
  },

  lapsed: (policy, now, receipt) => receipt.at < windowAround(policy, now)[0],
}
