// By Little's law, in flight = rate x time in the server. So with
//
//   maxInFlight = operating rate x budget
//
// a full server still answers its newest request within the budget. Where a request takes most of the budget
// even without queueing, chance alone would reach that bound at the operating rate. It is therefore never
// below the usual number in flight plus three standard deviations (a Poisson count's is its square root).

import type { Ladder } from '../climb.js'

export interface OperatingPoint {
  ratePerSecond: number
  maxInFlight: number
}

export function operatingPoint({ operatingLevel, best, budgetMs }: Ladder): OperatingPoint | undefined {
  if (!operatingLevel || !best) return undefined
  const withinBudget = (operatingLevel * budgetMs) / 1000
  const usual = (operatingLevel * (best.meanMs ?? 0)) / 1000
  const maxInFlight = Math.ceil(Math.max(withinBudget, usual + 3 * Math.sqrt(usual)))
  return { ratePerSecond: operatingLevel, maxInFlight }
}
