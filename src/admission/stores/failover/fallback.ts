// What answers when the store cannot: this process's memory (`local`), a yes (`open`) or a no (`closed`).

import type { Clock } from '../../core/clock.js'
import { memoryStore } from '../memory/memory-store.js'
import type { OnFailure, Operation, StoreAnswer } from '../operation.js'
import { checking, isNo, unmade } from '../together.js'

export class Fallback {
  readonly #memory: { run(operation: Operation): StoreAnswer }

  constructor(
    clock: Clock,
    readonly onFailure: OnFailure | undefined,
  ) {
    this.#memory = memoryStore({ clock }) as never
  }

  all(operations: readonly Operation[]): StoreAnswer[] {
    const checks = operations.length > 1 ? operations.map((operation) => this.#one(checking(operation))) : []
    return checks.some(isNo) ? checks.map(unmade) : operations.map((operation) => this.#one(operation))
  }

  local(operation: Operation): StoreAnswer {
    const answer = this.#memory.run(operation)
    return answer.ok ? { ...answer, local: true } : answer
  }

  #one(operation: Operation): StoreAnswer {
    const mode = this.onFailure ?? operation.defaultOnFailure ?? 'local'
    if (mode !== 'local') return { ok: false, failure: mode }
    if (operation.type === 'update' && operation.ownFallback)
      return { ok: false, failure: 'open', local: true }
    return operation.type === 'settle' ? { ok: false, failure: 'open' } : this.local(operation)
  }
}
