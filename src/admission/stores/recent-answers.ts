// Answers an update that has `reuse` from this process's memory, for as long as it allows. Only digests are kept.

import type { Clock } from '../core/clock.js'
import type { MaybePromise } from '../core/gate.js'
import { andThen } from '../core/maybe-promise.js'
import { digestOf } from './digest.js'
import { IdleCache } from './idle-cache.js'
import type { Reuse, StoreAnswer, Update } from './operation.js'

const IDLE_MS = 300_000

interface Recent {
  readonly tag: string
  readonly answer: StoreAnswer
  readonly at: number
  readonly forMs: number
}

export class RecentAnswers {
  readonly #cache = new IdleCache<Recent>(IDLE_MS, ({ tag }) => tag.length)

  constructor(
    readonly clock: Clock,
    readonly send: (update: Update) => MaybePromise<StoreAnswer>,
  ) {}

  run(update: Update, reuse: Reuse<unknown>): MaybePromise<StoreAnswer> {
    const place = `${update.name} ${update.kind} ${digestOf(update.name, update.key)}`
    const recent = this.#cache.get(place)
    if (recent?.tag === reuse.tag && !update.onFailure) {
      const ageMs = this.clock.now() - recent.at
      if (ageMs < recent.forMs) return recent.answer.ok ? { ...recent.answer, ageMs } : recent.answer
    }
    this.#cache.delete(place)
    return andThen(this.send(update), (answer) => {
      const forMs = reuse.forMs(answer)
      if (!forMs) this.#cache.delete(place)
      else this.#cache.set(place, { tag: reuse.tag, answer, at: this.clock.now(), forMs })
      return answer
    })
  }
}
