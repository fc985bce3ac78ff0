// A signal for one inner call: it follows its parent until the call ends, and then leaves nothing on it.
// `AbortSignal.any` would do the same, but on Node 20 each use stays in the parent's memory for good.

const parents = new WeakMap<AbortSignal, AbortSignal>()

export interface Branch {
  readonly controller: AbortController
  /** Stops following the parent. */
  detach(): void
}

/** Throws the parent's reason if it has already aborted. */
export function branch(parent: AbortSignal | undefined): Branch {
  parent?.throwIfAborted()
  const controller = new AbortController()
  if (parent) parents.set(controller.signal, parent)
  const follow = (): void => controller.abort(parent?.reason)
  parent?.addEventListener('abort', follow, { once: true })
  return { controller, detach: () => parent?.removeEventListener('abort', follow) }
}

/**
 * What is noted of this signal, or of the nearest that it branched from. Layers replace the input freely but
 * hand the signal on, so this is how the two ends of a stack know that they serve the same call.
 */
export function inherited<T>(notes: WeakMap<object, T>, signal: AbortSignal | undefined): T | undefined {
  return signal && (notes.get(signal) ?? inherited(notes, parents.get(signal)))
}
