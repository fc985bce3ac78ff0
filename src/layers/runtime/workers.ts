// What the layers must do differently on Cloudflare Workers.

import type { Context } from 'hono'
import { ON_WORKERS } from '../../admission/roll-call.js'

export { ON_WORKERS }

/** Keeps a cancelled request running until `work` has settled. Without this its `finally` never runs. */
export function outliveCancellation(c: Context, work: Promise<unknown>): void {
  if (!ON_WORKERS) return
  try {
    c.executionCtx.waitUntil(work.catch(() => {}))
  } catch {
    // The app was called without an execution context, as in a Durable Object, which is not cancelled.
  }
}
