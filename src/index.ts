// The main entry point. It imports nothing from Node, ioredis or Cloudflare.

// Gates
export type { RateAlgorithm } from './admission/algorithms/algorithm.js'
export { type Breaker, type BreakerOptions, breaker } from './admission/breaker.js'
export type { Period } from './admission/budgets/calendar.js'
export type { MeteredGate, SyncMeteredGate } from './admission/budgets/meter.js'
export type { MeteredPermit } from './admission/budgets/metered-permit.js'
export { type QuotaOptions, quota } from './admission/budgets/quota.js'
export { type RateOptions, rate } from './admission/budgets/rate.js'
export type { Clock } from './admission/clock.js'
export { fromEnv, unusedEnv } from './admission/from-env.js'
export type {
  Budget,
  Entry,
  Gate,
  MaybePromise,
  Outcome,
  Permit,
  Priority,
  Reason,
  Refusal,
  Stats,
  Ticket,
} from './admission/gate.js'
export { hashKey } from './admission/keys.js'
export { type OverloadOptions, overload } from './admission/overload/overload.js'
export type { LeasedGate, LeasedPermit } from './admission/slots/leased-slots.js'
export { type SlotsOptions, type SyncGate, slots } from './admission/slots/slots.js'
export {
  type MemoryStore,
  type MemoryStoreOptions,
  memoryStore,
} from './admission/stores/memory/memory-store.js'
export type { Lease, Store } from './admission/stores/store.js'

// Hono layers
export { clientAddress } from './layers/address/client-address.js'
export { type ResolveAddressOptions, resolveAddress } from './layers/address/resolve-address.js'
export {
  type AdmitAllOptions,
  type AdmitOptions,
  admit,
  admitAll,
  type StackedLimit,
} from './layers/admit/admit.js'
export { keep, type LayerPermit, permitOf } from './layers/admit/permit-of.js'
export type { GateChoice } from './layers/admit/ticket.js'
export { type DeadlineOptions, deadline } from './layers/deadline/deadline.js'
export type { FromRequest, GateLayer, OnRefusal } from './layers/layer.js'
export { type LimitMessagesOptions, limitMessages } from './layers/limit-messages.js'
export { observeMetrics } from './layers/metrics/open-telemetry.js'
export { metrics } from './layers/metrics/prometheus.js'
export { defaultExemptions, type Exempt } from './layers/protect/exemptions.js'
export { type Protection, type ProtectOptions, protect } from './layers/protect/protect.js'
export { type Health, readiness } from './layers/protect/readiness.js'
export { type RateLimitOptions, rateLimit, type SessionOptions } from './layers/rate-limit.js'
export { requestSignal } from './layers/request-state.js'
export { type SocketLimitOptions, socketLimit } from './layers/socket-limit.js'
export { toMiddleware } from './layers/to-middleware.js'

// Service and Layer
export * from './service/index.js'
