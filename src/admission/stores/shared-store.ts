// A store over a driver that may reject or hang. Every call is answered in time, and each that the driver did not
// serve is counted against its gate.
//
// When it breaks: a call that the driver fails, or does not answer in time, is answered by `onFailure`. During the
// outage calls are answered at once, but for a probe now and then. A charge or a grant whose answer comes too late is
// given back. Only releases are ever sent again, since a second one changes nothing.

import type { Verdict } from '../algorithms/decide.js'
import { track } from '../core/background.js'
import type { Clock } from '../core/clock.js'
import type { Batch, MaybePromise } from '../core/gate.js'
import { andThen, isPromise } from '../core/maybe-promise.js'
import { ON_WORKERS } from '../core/runtime.js'
import { tracer } from '../core/trace.js'
import { digestOf } from './digest.js'
import { type Change, type StoreDriver, StoreError } from './driver.js'
import { Executor } from './executor.js'
import { Deadlines } from './failover/deadlines.js'
import type { Fallback } from './failover/fallback.js'
import { LostReleases } from './failover/lost-releases.js'
import type { Outages } from './failover/outages.js'
import { Migration } from './migration/migration.js'
import { answerOf, type Charge, type Operation, type StoreAnswer, type Update } from './operation.js'
import { RecentAnswers } from './recent-answers.js'
import type { Store, UpdateOptions, ValueKey } from './store.js'
import { type Runner, together, verdictsOn } from './together.js'
import { Thrown } from './updates/plan.js'
import { updateOf } from './values.js'

/** With the key that the driver is to see. A gate's leases are all in one place, so their operations have none. */
function digested(operation: Operation): Operation {
  if ('lease' in operation) return { ...operation, key: undefined }
  return { ...operation, key: digestOf(operation.name, operation.key) }
}

/** Undefined if the operations could not be made in one step. */
type Answers = StoreAnswer[] | undefined

const ENDINGS = ['reset', 'release', 'clear']

const only = (answers: Answers): StoreAnswer => answers?.[0] as StoreAnswer

export class SharedStore implements Store {
  declare readonly '~brand': 'Store'
  readonly shared = true
  readonly #outages: Outages
  readonly #fallback: Fallback
  readonly #deadlines: Deadlines
  readonly #migration: Migration
  readonly #lost: LostReleases
  readonly #recent: RecentAnswers
  readonly #runner: Runner

  constructor(
    readonly driver: StoreDriver,
    readonly clock: Clock,
    outages: Outages,
    fallback: Fallback,
  ) {
    const executor = new Executor(driver, clock)
    const one = (operation: Operation) => this.#one(operation)
    this.#runner = {
      one,
      all: (all) => (executor.canJoin(all) ? this.#all(all) : undefined),
    }
    this.#outages = outages
    this.#fallback = fallback
    this.#deadlines = new Deadlines(clock, outages.timeoutMs)
    this.#migration = new Migration(executor, clock)
    this.#lost = new LostReleases(outages, one)
    this.#recent = new RecentAnswers(clock, one)
  }

  update<Value, Result>(at: ValueKey, change: Change<Value, Result>, options?: UpdateOptions): Promise<never>
  async update<Value, Result>(
    at: ValueKey,
    change: Change<Value, Result>,
    options?: UpdateOptions,
  ): Promise<StoreAnswer> {
    return this.run(updateOf(at, change, options) as Update)
  }

  run<Value, Result>(operation: Update<Value, Result> | Operation, batch?: Batch): never
  run(operation: Operation, batch?: Batch): MaybePromise<StoreAnswer> {
    const answer = batch ? batch.add(operation, (all) => together(this.#runner, all)) : this.#alone(operation)
    if (tracer && isPromise(answer)) this.#trace(operation.type, answer)
    return operation.type === 'charge' ? answer : track(answer)
  }

  stats(name: string): { storeFailures: number; storeAvailable: boolean } {
    return this.#outages.stats(name)
  }

  #alone(operation: Operation): MaybePromise<StoreAnswer> {
    if (operation.type === 'settle' && operation.local) return this.#fallback.local(operation)
    if (operation.type === 'update' && operation.reuse) return this.#recent.run(operation, operation.reuse)
    const answer = this.#one(operation)
    if (operation.type !== 'release' || !operation.outlastsOutage || this.driver.waitUntil) return answer
    return andThen(answer, (first) => andThen(this.#lost.resending(operation.lease), () => first))
  }

  #one(operation: Operation): MaybePromise<StoreAnswer> {
    const stored = [digested(operation)]
    const verdict = this.#cached(stored)?.[0]
    return verdict ? answerOf(operation, verdict) : this.#call([operation], stored, only)
  }

  #all(operations: readonly Operation[]): MaybePromise<Answers> {
    const stored = operations.map(digested)
    const verdicts = this.#cached(stored)
    return verdicts ? verdictsOn(stored, verdicts) : this.#call(operations, stored, (answers) => answers)
  }

  #cached(stored: Operation[]): Verdict[] | undefined {
    const { type, onFailure } = stored[0] as Operation
    return type === 'charge' && !onFailure ? this.driver.budgets?.cached?.(stored as Charge[]) : undefined
  }

  /** One call to the driver, which makes all of the operations or none. `stored` are the same with digests. */
  #call<T>(
    operations: readonly Operation[],
    stored: Operation[],
    pick: (answers: Answers) => T,
  ): MaybePromise<T> {
    const first = stored[0] as Operation
    // What an operation ends in the store, it also ends in the memory that stood in for the store. A repeat does
    // not: it may be for a lost grant, whose lease the memory has granted instead.
    if (ENDINGS.includes(first.type) && !('isRepeat' in first))
      this.#fallback.local(operations[0] as Operation)
    const outages = this.#outages
    const probing = outages.has(first)
    if (probing && !first.always && !first.onFailure && !outages.takeProbe(first))
      return pick(this.#otherwise(operations))

    for (const each of operations) if (each.type === 'acquire') this.#lost.beforeAcquire(each.lease)
    return new Promise((resolve, reject) => {
      // On Workers a timer belongs to the request that made it, so calls cannot share one.
      const deadlines = ON_WORKERS ? new Deadlines(this.clock, outages.timeoutMs) : this.#deadlines
      const call = deadlines.start(first, probing, (thrown) => {
        if (thrown instanceof Thrown) return reject(thrown.error)
        const error = thrown instanceof Error ? thrown : new Error(String(thrown))
        outages.failed(first, error)
        try {
          resolve(pick(this.#otherwise(operations, error)))
        } catch (refusal) {
          reject(refusal)
        }
      })
      const running = this.#migration.run(operations, stored, call).then(
        (answers) => {
          if (!deadlines.answered(call)) return this.#giveBack(operations, answers)
          outages.answered(first)
          resolve(pick(answers))
        },
        (error) => deadlines.abandon(call, error),
      )
      this.driver.waitUntil?.(running)
    })
  }

  /** Answers in the driver's place. There is no cause if it was not asked. */
  #otherwise(operations: readonly Operation[], cause?: Error): StoreAnswer[] {
    for (const each of operations) {
      if ('isRepeat' in each) return [{ ok: false, failure: 'closed' }]
      this.#outages.count(each.name)
      if (cause && (each.type === 'acquire' || each.type === 'release')) this.#lost.add(each)
    }
    const [{ name, onFailure }] = operations as [Operation]
    if (onFailure)
      throw new Error(`gate "${name}": the store could not be reached (${cause?.message})`, { cause })
    // A backlog always refuses: otherwise a large enough burst would switch the limit off.
    if (cause instanceof StoreError && cause.scope === 'backlog')
      return operations.map(() => ({ ok: false, failure: 'closed' }))
    return this.#fallback.all(operations)
  }

  /** Undoes what the store made after its callers had been answered without it. */
  #giveBack(operations: readonly Operation[], answers: Answers): void {
    for (const [index, answer] of answers?.entries() ?? []) {
      const operation = operations[index] as Operation
      if (!answer.ok || answer.refused || answer.checkOnly) continue
      if (operation.type === 'acquire') this.#lost.add(operation, 'now')
      if (operation.type === 'update' && !operation.checkOnly) operation.late?.(answer.result)
      if (operation.type !== 'charge' || operation.checkOnly || operation.cost === 0) continue
      const { at, generation } = answer.result as Verdict
      const receipt = { at, generation, cost: operation.cost }
      this.run({ ...operation, type: 'settle', receipt, actualCost: 0, local: false, always: true })
    }
  }

  #trace(operation: string, answering: PromiseLike<StoreAnswer>): void {
    const served = answering.then((answer) => {
      if (!answer.ok || answer.local) throw new Error('the store is unavailable')
    })
    tracer?.storeCall(this.driver.name?.replace(/Store$/, '') ?? 'custom', operation, served)
  }
}
