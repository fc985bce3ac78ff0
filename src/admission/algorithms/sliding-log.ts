// Every charge of the last window, oldest first. Exact in any window, at a price in time and memory that
// grows with the limit. An entry exactly one window old has expired.

import { type Algorithm, type Policy, plus, US_PER_MS } from './algorithm.js'

type Log = readonly [fullAt: number, ...atThenCost: number[]]

/** Where the entries still inside the window begin. */
function firstLive(policy: Policy, state: Log, now: number): number {
  const cutOff = now - policy.windowMs * US_PER_MS
  let index = 1
  while (index < state.length && (state[index] as number) <= cutOff) index += 2
  return index
}

function used(state: Log, from: number): number {
  let sum = 0
  for (let index = from; index < state.length; index += 2) sum = plus(sum, state[index + 1] as number)
  return sum
}

function log(policy: Policy, entries: number[]): Log {
  return [(entries.at(-2) ?? -Infinity) + policy.windowMs * US_PER_MS].concat(entries) as unknown as Log
}

export const slidingLog: Algorithm<Log> = {
  width: undefined,

  left: (policy, state, now) => plus(policy.limit, -used(state, firstLive(policy, state, now))),

  fitsAt(policy, state, now, cost) {
    let index = firstLive(policy, state, now)
    let over = plus(used(state, index), cost - policy.limit)
    if (over <= 0) return now
    for (; over > 0 && index < state.length; index += 2) over = plus(over, -(state[index + 1] as number))
    return (state[index - 2] as number) + policy.windowMs * US_PER_MS
  },

  charge(policy, state, now, cost) {
    const entries = state ? state.slice(firstLive(policy, state, now)) : []
    const last = entries.length - 2
    // Charges of one instant share an entry, which also keeps the log in order if a store's clock steps back.
    if (last >= 0 && (entries[last] as number) >= now)
      entries[last + 1] = plus(entries[last + 1] as number, cost)
    else entries.push(now, cost)
    return log(policy, entries)
  },

  refund(policy, state, now, receipt, amount) {
    const entries = state.slice(firstLive(policy, state, now))
    const index = entries.findIndex((at, i) => i % 2 === 0 && at === receipt.at)
    if (index < 0) return state
    const rest = plus(entries[index + 1] as number, -amount)
    if (rest > 0) entries[index + 1] = rest
    else entries.splice(index, 2)
    return entries.length ? log(policy, entries) : [now]
  },
}
