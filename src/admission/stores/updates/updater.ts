// Carries plans to a driver's `update`, in order and each at most once. While one call is under way the
// others queue, and then leave as one, so a process never competes with itself for a key. There is a queue for
// each key or, if the driver has `updateAll`, one for all the keys that it can take together.

import type { Clock } from '../../core/clock.js'
import { type Batched, Batcher } from '../batcher.js'
import type { ChangeAll, StoreCall, StoreDriver } from '../driver.js'
import { JointCall } from '../joint-call.js'
import { type Changed, Draft, parse, placesOf, serialize } from './draft.js'
import { hashTagOf } from './key-names.js'
import type { Plan } from './plan.js'

/** What a driver's `updateAll` is promised. */
export const MOST_KEYS = 64
/** Keeps the work on one batch to a few milliseconds. */
const MOST_PLANS = 512

interface Queued extends Batched {
  readonly plan: Plan
  resolve(changed: Changed): void
}

type Outcome = Changed | { readonly error: unknown }

const LEFT_OUT: Outcome = { error: undefined }

export class Updater {
  readonly #batcher: Batcher<Queued>

  constructor(
    readonly driver: StoreDriver,
    clock: Clock,
  ) {
    const send = (batch: Queued[], onReply: () => void) => this.#send(batch, onReply)
    const staysAlive = driver.waitUntil !== undefined
    this.#batcher = new Batcher({ mostItems: MOST_PLANS, mostInFlight: 1, staysAlive, fitting, send }, clock)
  }

  /** Several keys need a driver with `updateAll`. */
  run(plan: Plan, call: StoreCall): Promise<Changed> {
    return new Promise((resolve, reject) =>
      this.#batcher.add({ plan, call, resolve, reject }, this.#laneOf(plan.keys[0] as string)),
    )
  }

  #laneOf(key: string): string {
    if (!this.driver.updateAll) return key
    return this.driver.sharded ? hashTagOf(key) : ''
  }

  async #send(batch: Queued[], onReply: () => void): Promise<void> {
    const places = placesOf(batch.map(({ plan }) => plan))
    const keys = [...places.keys()]
    const call = new JointCall(batch)
    let runs = 0
    const change: ChangeAll<string, Outcome[]> = (texts, nowMs) => {
      // A second run follows a conflict, so the store is answering.
      if (runs++ > 0) {
        call.restart()
        onReply()
      }
      const draft = new Draft(
        places,
        keys.map((_, place) => parse(texts[place], nowMs)),
        nowMs,
      )
      const result = batch.map((queued) => outcomeOf(queued, draft))
      return {
        result,
        writes: keys.map((_, place) => draft.writes[place] && serialize(draft.writes[place], nowMs)),
      }
    }
    const outcomes = await updateAll(this.driver, keys, change, call)
    onReply()
    if (!Array.isArray(outcomes))
      throw new TypeError('update must resolve to the result that change returned')
    batch.forEach(({ resolve, reject }, index) => {
      const outcome = outcomes[index] as Outcome
      if ('error' in outcome) reject(outcome.error)
      else resolve(outcome)
    })
  }
}

/** A plan whose caller has gone is left out, so that it is not applied late. */
function outcomeOf({ plan, call }: Queued, draft: Draft): Outcome {
  if (!Number.isFinite(draft.nowMs))
    return { error: new TypeError('update must give change the time, as a number of milliseconds') }
  try {
    return call.abandoned ? LEFT_OUT : draft.run(plan)
  } catch (error) {
    return { error }
  }
}

/** A driver that has only `update` is given only one key. */
export function updateAll<Result>(
  driver: StoreDriver,
  keys: readonly string[],
  change: ChangeAll<string, Result>,
  call: StoreCall,
): Promise<Result> {
  if (driver.updateAll) return driver.updateAll(keys, change, call)
  return driver.update(
    keys[0] as string,
    (value, nowMs) => {
      const { result, writes } = change([value], nowMs)
      return { result, ...writes[0] }
    },
    call,
  )
}

function fitting(batch: readonly Queued[]): number {
  if (batch.reduce((count, { plan }) => count + plan.keys.length, 0) <= MOST_KEYS) return batch.length
  const keys = new Set<string>()
  const unfit = batch.findIndex(({ plan }) => plan.keys.some((key) => keys.add(key).size > MOST_KEYS))
  return unfit < 0 ? batch.length : unfit
}
