// Whether an operation of one gate has to look for old data, so that a store with none pays next to nothing.
//
// The driver is asked whether the gate has any. If it cannot tell, each key is looked up when this process first meets
// it, and every key on every call for a while after any was found. An old replica may yet write, so a "none" is asked
// again, each time after twice as long. Budgets and leases run out, so in the end nobody looks for those.

import type { Clock } from '../../core/clock.js'
import { isAwaited } from '../batcher.js'
import type { StoreCall } from '../driver.js'
import { JointCall } from '../joint-call.js'
import type { Operation } from '../operation.js'
import { mayHaveBeenHashed } from './old-names.js'

/** How long old replicas may go on running beside new ones. */
export const DEPLOY_MS = 86_400_000

const SOONEST_MS = 2000
const LATEST_MS = 3_600_000
const ALERT_MS = 600_000
const PATIENCE_MS = 600_000
const MOST_KEYS = 50_000

/** Asks the driver whether there is any old data. Undefined if it cannot tell. */
export type Question = (call: StoreCall) => Promise<boolean | undefined>

interface Asking {
  /** The first is the one that asked. */
  readonly waiting: [{ call: StoreCall }, ...{ call: StoreCall }[]]
  readonly answer: Promise<void>
}

/** An answer that has held since `since` is trusted until `dueAt`. */
interface Trust {
  readonly since: number
  readonly dueAt: number
}

function trust(now: number, since = now): Trust {
  return { since, dueAt: now + Math.min(Math.max(now - since, SOONEST_MS), LATEST_MS) }
}

function placeOf(stored: Operation): string {
  if (stored.type === 'update') return `${stored.key} ${stored.kind}`
  return 'policy' in stored ? `${stored.key}:${stored.policy.algorithm}` : `${stored.lease.key}`
}

/** How long what an old replica stored for the operation can last. */
function lifetimeMs(operation: Operation): number {
  if (operation.type === 'update') return operation.lastsMs ?? Infinity
  if ('pool' in operation) return operation.pool.leaseMs
  const { windowMs, burst, limit } = operation.policy
  return windowMs * Math.max(2, burst / limit)
}

export class Survey {
  upgradedAt: number | undefined
  readonly #cleanKeys = new Map<string, Trust>()
  #hasOldData: boolean | undefined
  #trust: Trust | undefined
  #asking: Asking | undefined
  #alertUntil = -Infinity

  constructor(
    readonly question: Question | undefined,
    readonly clock: Clock,
    /** Whether calls may wait for another's question. On Workers it can die with the request that asked it. */
    readonly isShared: boolean,
  ) {}

  /** Whether the driver will never tell, as a Redis whose user may not scan, so that only time can end the looking. */
  get isInconclusive(): boolean {
    if (!this.question) return true
    return this.#hasOldData === undefined && this.clock.now() > (this.#trust?.since ?? Infinity) + PATIENCE_MS
  }

  record(stored: Operation, wasFound: boolean): void {
    const now = this.clock.now()
    if (wasFound) this.#alertUntil = now + ALERT_MS
    if (this.#hasOldData) return
    const place = placeOf(stored)
    if (this.#cleanKeys.size >= MOST_KEYS) this.#cleanKeys.clear()
    if (wasFound) this.#cleanKeys.delete(place)
    else this.#cleanKeys.set(place, trust(now, this.#cleanKeys.get(place)?.since))
  }

  isLookDue(operation: Operation, stored: Operation): boolean {
    if (this.#hasOldData !== undefined && (this.#hasOldData || !mayHaveBeenHashed(operation)))
      return this.#hasOldData
    const now = this.clock.now()
    if (now < this.#alertUntil) return true
    if (now > (this.upgradedAt ?? now) + DEPLOY_MS + lifetimeMs(operation)) return false
    return now >= (this.#cleanKeys.get(placeOf(stored))?.dueAt ?? 0)
  }

  /** Calls wait for the first answer, and each of its trips gives them all more time. Later only the one that asks waits. */
  askIfDue(name: string, call: StoreCall, now: number): Promise<void> | undefined {
    if (!this.question || now < (this.#trust?.dueAt ?? 0)) return undefined
    if (this.#asking && isAwaited(this.#asking.waiting[0]) && this.isShared) {
      if (this.#trust) return undefined
      this.#asking.waiting.push({ call })
      return this.#asking.answer
    }
    if (this.#trust) this.#trust = { ...this.#trust, dueAt: now + SOONEST_MS }
    const waiting: Asking['waiting'] = [{ call }]
    const shared = new JointCall(waiting, { name, key: undefined })
    const answer = this.question(shared)
      .then((hasOldData) => {
        const since = hasOldData === this.#hasOldData ? this.#trust?.since : undefined
        this.#trust = trust(this.clock.now(), since)
        this.#hasOldData = hasOldData
        shared.restart()
      })
      .finally(() => {
        this.#asking = undefined
      })
    this.#asking = { waiting, answer }
    return answer
  }
}
