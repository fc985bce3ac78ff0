// Opens what 0.1 and 0.2 stored, which was under the caller's text. It is the only code that knows of that.
//
// An operation on a key that has old data is sent to that data, so old and new replicas share it during a deploy.
// Later, old budgets are left to run out, and each value that is used moves to its digest. A quota has a new
// format, so it takes its old data over at once, by its own rule in ./quota.ts.
//
// When it breaks: the looks are part of the operation's own call to the store, and fail with it.

import type { Clock } from '../../core/clock.js'
import type { MaybePromise } from '../../core/gate.js'
import { storedKey } from '../../core/keys.js'
import { andThen, isPromise } from '../../core/maybe-promise.js'
import { ON_WORKERS } from '../../core/runtime.js'
import { isMarked } from '../digest.js'
import type { StoreCall } from '../driver.js'
import type { Executor } from '../executor.js'
import type { TimedCall } from '../failover/deadlines.js'
import type { Held, Operation, Updated } from '../operation.js'
import { placeBudget } from './budgets.js'
import { placeLease, poolQuestion } from './leases.js'
import { Look } from './look.js'
import { oldGatePrefix } from './old-names.js'
import { Survey } from './survey.js'
import { placeUpdate } from './values.js'

/** Begins the kind of each built-in value that no older release had. */
const NEWER_KIND = 'spillway.'

export class Migration {
  readonly #ofKeys = new Map<string, Survey>()
  readonly #ofPools = new Map<string, Survey>()

  constructor(
    readonly executor: Executor,
    readonly clock: Clock,
  ) {}

  /** Runs `stored`, which are the operations with digests, or what takes their place where a key has old data. */
  run(
    operations: readonly Operation[],
    stored: Operation[],
    call: TimedCall,
  ): Promise<Updated<unknown>[] | undefined> {
    try {
      const placing = stored.map((each, index) => this.#place(operations[index] as Operation, each, call))
      return placing.some(isPromise) ? this.#runLater(placing, call) : this.executor.run(stored, call)
    } catch (error) {
      return Promise.reject(error)
    }
  }

  async #runLater(
    placing: MaybePromise<Operation>[],
    call: StoreCall,
  ): Promise<Updated<unknown>[] | undefined> {
    const placed = await Promise.all(placing)
    if (call.abandoned) throw new Error('the call timed out before it was sent')
    const answers = await this.executor.run(placed, call)
    const besides = placed[0]?.type === 'held' && placed[0].besides
    if (!besides || !answers?.[0]) return answers
    const { all, own } = answers[0].result as Held
    return [{ ok: true, local: false, result: { all: all + besides.all, own: own + besides.own } }]
  }

  #place(operation: Operation, stored: Operation, call: TimedCall): MaybePromise<Operation> {
    const survey = this.#surveyFor(operation)
    if (!survey) return stored
    return andThen(survey.askIfDue(operation.name, call, call.startedAt), () =>
      survey.isLookDue(operation, stored) ? this.#look(survey, operation, stored, call) : stored,
    )
  }

  /** Undefined if the operation needs no old data. A pool is not among its gate's other keys, so it has its own. */
  #surveyFor(operation: Operation): Survey | undefined {
    const { type, name } = operation
    const { driver, poolsLeases } = this.executor
    const pool = poolsLeases && 'pool' in operation && operation.pool
    if (type === 'renew' || type === 'release' || (pool && operation.key === undefined)) return undefined
    if (type === 'update' && operation.kind.startsWith(NEWER_KIND)) return undefined
    const surveys = pool ? this.#ofPools : this.#ofKeys
    if (!surveys.has(name)) {
      const question = pool ? poolQuestion(driver, pool) : driver.hasKeys?.bind(driver, oldGatePrefix(name))
      surveys.set(name, new Survey(question, this.clock, !ON_WORKERS || driver.waitUntil !== undefined))
    }
    return surveys.get(name)
  }

  async #look(survey: Survey, operation: Operation, stored: Operation, call: StoreCall): Promise<Operation> {
    const oldKey = storedKey(operation.name, operation.key)
    // A caller could otherwise name another's digest, and be given that one's data.
    if (isMarked(oldKey)) return stored
    const look = new Look(this.executor, survey, call, stored.name, oldKey)
    const runsOut = stored.type !== 'update' || stored.lastsMs !== undefined
    if (runsOut && survey.isInconclusive) await look.sinceUpgradeMs()
    const placed = await (stored.type === 'update'
      ? placeUpdate(look, stored)
      : 'policy' in stored
        ? placeBudget(look, stored)
        : placeLease(look, stored))
    survey.record(stored, placed !== undefined)
    return placed ?? stored
  }
}
