// The public names of Service, Layer and the outbound layers.

export { type FallbackOptions, fallback } from './fallback.js'
export { type FetchWithOptions, fetchWith } from './fetch-with.js'
export { type GuardOptions, guard } from './guard.js'
export { type HedgeOptions, hedge } from './hedge.js'
export { RefusedError } from './refused-error.js'
export { type RetryOptions, retry } from './retry.js'
export {
  type RetryBudget,
  type RetryBudgetOptions,
  type RetryBudgetStats,
  retryBudget,
} from './retry-budget.js'
export { type GenericLayer, type Layer, type Service, stack } from './service.js'
export { type TimeoutOptions, timeout } from './timeout.js'
export { TimeoutError } from './timeout-error.js'
