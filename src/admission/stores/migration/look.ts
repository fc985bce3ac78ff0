// The extra calls that one operation makes to find its key's old data.

import type { Clock } from '../../core/clock.js'
import { digestOf } from '../digest.js'
import { type StoreCall, StoreError } from '../driver.js'
import type { Executor } from '../executor.js'
import type { Operation, Step } from '../operation.js'

export class Look {
  constructor(
    readonly executor: Executor,
    readonly survey: { readonly clock: Clock; upgradedAt: number | undefined },
    readonly call: StoreCall,
    readonly name: string,
    readonly oldKey: string,
  ) {}

  async run<Result>(operation: Operation): Promise<Result> {
    const answers = await this.executor.run([operation], this.call)
    this.call.restart()
    return answers?.[0]?.result as Result
  }

  read<Value>(key: string | undefined, kind: string): Promise<Value | undefined> {
    return this.#update(key, kind, (result) => ({ result }))
  }

  /** The time since the gate's upgrade. The first process to ask starts it for all. */
  async sinceUpgradeMs(): Promise<number> {
    const { survey } = this
    if (survey.upgradedAt === undefined) {
      const ageMs = await this.#update<number>(digestOf(this.name), 'upgraded1', (stored, nowMs) => ({
        result: nowMs - ((stored as number | undefined) ?? nowMs),
        value: stored === undefined ? nowMs : undefined,
      })).catch((error) => {
        // A Durable Object of 0.1 keeps no values. While one runs, the upgrade has only begun.
        if (error instanceof StoreError && error.scope === 'call') return undefined
        throw error
      })
      if (ageMs === undefined) return 0
      survey.upgradedAt = survey.clock.now() - ageMs
    }
    return survey.clock.now() - survey.upgradedAt
  }

  #update<Result>(key: string | undefined, kind: string, change: Step<unknown, unknown>): Promise<Result> {
    return this.run({ type: 'update', name: this.name, key, kind, change })
  }
}
