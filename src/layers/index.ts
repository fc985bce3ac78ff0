// The public names of the Hono middleware.

export { addressIn } from './address/address-in.js'
export { clientAddress } from './address/client-address.js'
export { type ResolveAddressOptions, resolveAddress } from './address/resolve-address.js'
export {
  type AdmitAllOptions,
  type AdmitOptions,
  admit,
  admitAll,
} from './admit/admit.js'
export type { StackedLimit } from './admit/gate-binding.js'
export { keep, type LayerPermit, permitOf } from './admit/permit-of.js'
export type { GateChoice } from './admit/ticket.js'
export { type DeadlineOptions, deadline } from './deadline/deadline.js'
export { idempotent } from './idempotency/idempotent.js'
export type { IdempotentOptions } from './idempotency/options.js'
export { releaseIdempotencyKey } from './idempotency/run-once.js'
export type { FromRequest, GateLayer, OnRefusal } from './layer.js'
export { type LimitMessagesOptions, limitMessages } from './limit-messages.js'
export { defaultExemptions, type Exempt } from './protect/exemptions.js'
export { type Protection, type ProtectOptions, protect } from './protect/protect.js'
export { type Health, readiness } from './protect/readiness.js'
export { type RateLimitOptions, rateLimit, type SessionOptions } from './rate-limit.js'
export { requestSignal } from './request-state.js'
export { type SocketLimitOptions, socketLimit } from './socket-limit.js'
export { toMiddleware } from './to-middleware.js'
