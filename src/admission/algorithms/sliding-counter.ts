// Two fixed windows stand in for a sliding one. `cost` fits while
//
//   previous x (share of this window still to come) + current + cost <= limit

import { type Algorithm, type Policy, plus } from './algorithm.js'
import { windowAround } from './window.js'

type Counts = readonly [fullAt: number, lastAt: number, current: number, previous: number]

interface View {
  at: number
  start: number
  length: number
  current: number
  previous: number
}

/** The counts as they stand in the window around `now`. */
function view(policy: Policy, state: Counts | undefined, now: number): View {
  const [, lastAt, current, previous] = state ?? [0, now, 0, 0]
  const at = Math.max(now, lastAt)
  const [start, end] = windowAround(policy, at)
  const length = end - start
  if (lastAt >= start) return { at, start, length, current, previous }
  return { at, start, length, current: 0, previous: lastAt >= start - length ? current : 0 }
}

function counts({ at, start, length }: View, current: number, previous: number): Counts {
  const fullAt = current > 0 ? start + 2 * length : previous > 0 ? start + length : start
  return [fullAt, at, current, previous]
}

export const slidingCounter: Algorithm<Counts> = {
  width: 4,

  left(policy, state, now) {
    const { at, start, length, current, previous } = view(policy, state, now)
    return policy.limit - current - (previous * (start + length - at)) / length
  },

  fitsAt(policy, state, now, cost) {
    const { start, length, current, previous } = view(policy, state, now)
    const room = plus(policy.limit - cost, -current)
    if (room >= previous) return now
    if (room >= 0) return start + Math.ceil((length * (previous - room)) / previous)
    return start + length + Math.ceil((length * -room) / current)
  },

  charge(policy, state, now, cost) {
    const seen = view(policy, state, now)
    return counts(seen, plus(seen.current, cost), seen.previous)
  },

  refund(policy, state, now, receipt, amount) {
    const seen = view(policy, state, now)
    const less = (count: number): number => Math.max(0, plus(count, -amount))
    if (receipt.at >= seen.start) return counts(seen, less(seen.current), seen.previous)
    return receipt.at > now - seen.length ? counts(seen, seen.current, less(seen.previous)) : state
  },
}
