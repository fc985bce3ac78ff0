// Budgets and slots that every isolate shares, and that survive a restart.
//
// When it breaks: an object that is unreachable or slower than `timeoutMs` is answered for by `onFailure`, and
// the keys on other objects are not affected.

// biome-ignore lint/suspicious/noTsIgnore: the module has types only where Cloudflare's are loaded
// @ts-ignore
import { waitUntil } from 'cloudflare:workers'
import { systemClock } from '../../clock.js'
import { checker } from '../../options.js'
import { FAILOVER_OPTIONS, type FailoverOptions, failover } from '../failover.js'
import type { Store } from '../store.js'
import { Objects } from './objects.js'
import type { ObjectNamespace } from './platform.js'

export interface DurableObjectStoreOptions extends FailoverOptions {
  /**
   * How long to wait for an object before answering by `onFailure`. 1000 by default, since the object may be
   * asleep, or on another continent.
   */
  timeoutMs?: number | undefined
}

/**
 * Keeps rates, quotas and slots in Durable Objects. It can be made at module scope.
 *
 * @example
 * import { env } from 'cloudflare:workers'
 * export { SpillwayObject } from 'hono-spillway/workers'
 *
 * app.use(rateLimit({ name: 'api', limit: 100, windowMs: 60_000, store: durableObjectStore(env.SPILLWAY) }))
 */
export function durableObjectStore(
  namespace: ObjectNamespace,
  options: DurableObjectStoreOptions = {},
): Store {
  const check = checker('durableObjectStore')
  if (typeof namespace?.idFromName !== 'function') {
    check.fail('namespace', namespace, 'a Durable Object binding whose class_name is "SpillwayObject"')
  }
  check.known(options, FAILOVER_OPTIONS)
  const objects = new Objects(namespace, options.clock ?? systemClock, (work) => waitUntil(work))
  return failover('durableObjectStore', objects, { ...options, timeoutMs: options.timeoutMs ?? 1000 })
}
