// What one period's record says is left. The limit pays first, and then what was granted.

import { plus } from '../../algorithms/algorithm.js'
import type { PeriodRecord } from './format.js'

export const between = (value: number, most: number): number => Math.max(0, Math.min(value, most))

/** What the limit pays for. */
export function allowanceOf({ limit, covered = 0, used }: PeriodRecord): number {
  return Math.max(limit ?? Infinity, Math.min(covered, used))
}

/** What is left, if nothing is held. Below 0 after an overrun. */
export function balanceOf(period: PeriodRecord): number {
  return plus(allowanceOf(period) + period.granted, -Math.max(0, period.used))
}

/** How much an ended period needs of the credits that outlast it, if it uses `more`. */
export function drawOf(period: PeriodRecord, more = 0): number {
  const { lasting = 0 } = period
  return between(plus(lasting + more, -balanceOf(period)), lasting)
}

/** What an ended period has left of its limit and of what rolled into it. A plan with no limit saves nothing up. */
export function unusedOf(period: PeriodRecord): number {
  const { limit, used, carried = 0, lasting = 0 } = period
  const ofLimit = between(plus(limit ?? 0, -used), limit ?? 0)
  return between(plus(balanceOf(period), -lasting), plus(ofLimit, carried))
}
