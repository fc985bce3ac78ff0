export type { StoreStatus } from './admission/stores/failover/failover.js'
export type { OnFailure } from './admission/stores/failover/stand-in.js'
export { type RedisStoreOptions, redisStore } from './admission/stores/redis/redis-store.js'
