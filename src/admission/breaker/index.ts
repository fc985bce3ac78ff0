// The public names of `breaker`.

export type { Breaker, BreakerEvent, BreakerOptions, ConfigurableBreaker } from './breaker.js'
export { breaker } from './breaker.js'
export type { BreakerState } from './circuit.js'
