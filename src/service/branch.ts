// A signal for one inner call: it follows its parent until the call ends, and then leaves nothing on it.
// `AbortSignal.any` would do the same, but on Node 20 each use stays in the parent's memory for good.

/** What `fetchWith` knows of a call that its Request cannot tell. */
export interface FetchCall {
  /** The caller's own signal, which outlives every branch and so can still end the response's body. */
  signal: AbortSignal | undefined
  /** Held because a Request's signal stops following its source once the Request is collected. */
  input: RequestInfo | URL
  /** The body was given as a string, bytes, a Blob or a form. */
  replayable: boolean
  /** Options that only one runtime's `fetch` reads, such as `dispatcher`. */
  extras: RequestInit
}

/** Kept by signal, because layers replace the Request freely but hand the signal on. */
const fetchCalls = new WeakMap<AbortSignal, FetchCall>()

export function fetchCallOf(signal: AbortSignal | undefined): FetchCall | undefined {
  return signal && fetchCalls.get(signal)
}

export interface Branch {
  readonly controller: AbortController
  /** Stops following the parent. */
  detach(): void
}

/** Throws the parent's reason if it has already aborted. */
export function branch(parent: AbortSignal | undefined, call = fetchCallOf(parent)): Branch {
  parent?.throwIfAborted()
  const controller = new AbortController()
  if (call) fetchCalls.set(controller.signal, call)
  const follow = (): void => controller.abort(parent?.reason)
  parent?.addEventListener('abort', follow, { once: true })
  return { controller, detach: () => parent?.removeEventListener('abort', follow) }
}
