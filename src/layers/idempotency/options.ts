// The options of `idempotent`, checked.

import type { Env } from 'hono'
import type { Checker } from '../../admission/core/options.js'
import type { Store } from '../../admission/stores/store.js'
import type { FromRequest } from '../layer.js'

export interface IdempotentOptions<E extends Env = Env> {
  /** Shown in metrics. Required with a shared store, where it is part of every key. */
  name?: string | undefined
  /** Whose request it is. One caller's keys mean nothing to another. */
  key: FromRequest<E, string | number | null | undefined>
  /** Where the records live. Those in `memoryStore()` are lost at a restart, and unknown to other replicas. */
  store: Store
  /** Answer 400 to a POST or PATCH that has no key. */
  required?: boolean | undefined
  /** How long a key is remembered. A day by default. */
  ttlMs?: number | undefined
  /** How long after a process dies its requests count as cut off. 15 seconds by default. */
  leaseMs?: number | undefined
  /** How long a repeat waits for the first request's answer before it gets a 409. A second by default. */
  maxWaitMs?: number | undefined
  /** A larger request with a key gets a 413. 1 MiB by default. */
  maxRequestBytes?: number | undefined
  /** A larger answer is sent but not kept. 64 KiB by default. */
  maxResponseBytes?: number | undefined
  /** Run a request again if its outcome is unknown. Only for a handler that is safe to run twice. */
  rerunUnknown?: boolean | undefined
}

export type Settings = ReturnType<typeof settingsOf>

export function settingsOf<E extends Env>(check: Checker, options: IdempotentOptions<E>) {
  if (typeof options?.key !== 'function')
    check.fail('key', options?.key, 'a function that says whose request it is, such as (c) => c.var.account')
  if (!options.store)
    check.fail('store', options.store, 'one that outlives the process; memoryStore() says that you need none')
  const settings = {
    required: check.oneOf('required', options.required ?? false, [true, false]),
    ttlMs: check.duration('ttlMs', options.ttlMs ?? 86_400_000),
    leaseMs: check.duration('leaseMs', options.leaseMs ?? 15_000),
    maxWaitMs: check.duration('maxWaitMs', options.maxWaitMs ?? 1000, { zero: true }),
    maxRequestBytes: check.count('maxRequestBytes', options.maxRequestBytes ?? 1_048_576, { finite: true }),
    maxResponseBytes: check.count('maxResponseBytes', options.maxResponseBytes ?? 65_536, { finite: true }),
    rerunUnknown: check.oneOf('rerunUnknown', options.rerunUnknown ?? false, [true, false]),
  }
  check.known(options, ['name', 'key', 'store', ...Object.keys(settings)])
  return settings
}
