// As much of the Workers runtime as the demo uses. Cloudflare's own global types would clash with Node's and the DOM's.

declare module 'cloudflare:workers' {
  import type { DurableObjectState, Rpc } from '@cloudflare/workers-types'

  export const env: unknown
  export function waitUntil(work: Promise<unknown>): void
  export class DurableObject {
    [Rpc.__DURABLE_OBJECT_BRAND]: never
    protected ctx: DurableObjectState
    constructor(ctx: DurableObjectState, env: unknown)
  }
}
