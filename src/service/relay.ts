// Passes one signal's abort on to any number of controllers through a single listener, because Node warns of
// a leak at eleven. With nobody following, it has no listener at all.

/** A `WeakRef`, or anything else that gives a controller. */
export interface Follower {
  deref(): AbortController | undefined
}

export class Relay {
  readonly #signal: AbortSignal
  readonly #followers = new Set<Follower>()

  constructor(signal: AbortSignal) {
    this.#signal = signal
  }

  readonly #abortAll = (): void => {
    for (const follower of this.#followers) follower.deref()?.abort(this.#signal.reason)
  }

  add(follower: Follower): void {
    if (this.#followers.size === 0) this.#signal.addEventListener('abort', this.#abortAll, { once: true })
    this.#followers.add(follower)
  }

  forget(follower: Follower): void {
    this.#followers.delete(follower)
    if (this.#followers.size === 0) this.#signal.removeEventListener('abort', this.#abortAll)
  }
}
