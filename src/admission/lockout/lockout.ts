// Locks a key after too many failures, for longer each time. It tells callers how long to wait, and never how many
// guesses are left.
//
// When it breaks: while a shared store is unavailable every attempt is refused, unless the store's `onFailure` says
// otherwise. A full key table refuses newcomers as `server_busy`.

import { callHook } from '../core/call-hook.js'
import { createGate } from '../core/create-gate.js'
import type {
  Batch,
  Configurable,
  Entry,
  Gate,
  MaybePromise,
  Outcome,
  Standing,
  Ticket,
} from '../core/gate.js'
import { keyOf } from '../core/keys.js'
import { andThen } from '../core/maybe-promise.js'
import { type Checker, checker, configurer } from '../core/options.js'
import type { RefusalFields } from '../core/refusal.js'
import { forEachSpelling, readBusiest } from '../spellings.js'
import { type BindingOptions, bindGateStore, claimName } from '../stores/binding.js'
import type { MemoryStore } from '../stores/memory/memory-store.js'
import type { Update } from '../stores/operation.js'
import { NOTHING_HELD, refusalFor } from '../stores/refusal.js'
import type { StoreAnswer } from '../stores/store.js'
import {
  begun,
  ended,
  type LockRecord,
  locked,
  NEVER_MS,
  newLockOf,
  placesLeft,
  RECORD_KIND,
  type Rules,
  recordAt,
  writeOf,
} from './record.js'

export interface LockoutOptions extends BindingOptions {
  /** The failure that locks the key: with 5, the fifth within `windowMs`. */
  failures: number
  windowMs: number
  /** How long a lock lasts, or the first, the second and so on, with the last repeated. `windowMs` by default. */
  lockMs?: number | readonly number[] | undefined
  /** This long after a lock has ended, the next is the first again. A day by default. */
  forgetMs?: number | undefined
  /** An attempt that has not ended after this long counts as a failure. A minute by default. */
  attemptMs?: number | undefined
  /** Whether a success clears the failures. True by default; make it false for a key that many people share. */
  clearOnSuccess?: boolean | undefined
  /** Told when failures have locked a key, in one process of a fleet. `untilMs` is `Infinity` for a lock with no end. */
  onLock?: ((lock: { key: string; untilMs: number }) => unknown) | undefined
}

/** What support staff can see of a key. */
export interface LockoutStatus {
  locked: boolean
  /** The time left of the lock: 0 without one, and `Infinity` if only `reset` ends it. */
  retryAfterMs: number
  /** Failures that count towards the next lock. */
  failures: number
  /** Attempts that could start now. */
  remaining: number
  /** Locks that count towards the length of the next. */
  locks: number
  /** The store is unavailable, and these figures are not its own. */
  estimated?: true
}

const NUMBERS = ['failures', 'windowMs', 'lockMs', 'forgetMs', 'attemptMs'] as const

export interface Lockout
  extends Gate,
    Configurable<Pick<LockoutOptions, 'failures' | 'windowMs' | 'lockMs' | 'forgetMs' | 'attemptMs'>> {
  peek(key: string): MaybePromise<LockoutStatus>
  /** Locks the key for at least `ms`, which may be `Infinity`. Rejects if a shared store could not be reached. */
  lock(key: string, ms: number): MaybePromise<void>
  /** Lifts the lock and forgets the key. Rejects if a shared store could not be reached. */
  reset(key: string): MaybePromise<void>
}

/** A lockout that is in memory and never waits. */
export interface SyncLockout extends Lockout {
  enter(ticket?: Ticket): Entry
  peek(key: string): LockoutStatus
  lock(key: string, ms: number): void
  reset(key: string): void
}

/** What a caller is told while attempts in progress hold every place, since nobody knows how they will end. */
const UNDECIDED_MS = 1000

type RecordStep = (record: LockRecord, nowMs: number) => LockRecord | undefined

interface Visit {
  /** From before the step. */
  readonly status: LockoutStatus
  /** The end of a lock that failures have earned, and that the stored record did not show yet. */
  readonly newLockUntilMs: number | undefined
}

function rulesOf(check: Checker, options: LockoutOptions): Rules {
  const failures = check.count('failures', options.failures, { min: 1 })
  const windowMs = check.duration('windowMs', options.windowMs)
  const steps = [options.lockMs ?? windowMs].flat()
  if (steps.length === 0) check.fail('lockMs', options.lockMs, 'a duration, or an array of at least one')
  return {
    failures,
    windowMs,
    lockMs: steps.map((ms) => check.duration('lockMs', ms, { endless: true })),
    forgetMs: check.duration('forgetMs', options.forgetMs ?? 86_400_000, { zero: true }),
    attemptMs: check.duration('attemptMs', options.attemptMs ?? 60_000),
    clearOnSuccess: check.oneOf('clearOnSuccess', options.clearOnSuccess ?? true, [true, false]),
  }
}

function statusOf(record: LockRecord, rules: Rules, nowMs: number): LockoutStatus {
  const { lockedUntilMs, failedAtMs, locks } = record
  const retryAfterMs = lockedUntilMs === NEVER_MS ? Infinity : Math.max(0, Math.ceil(lockedUntilMs - nowMs))
  const remaining = placesLeft(record, rules, nowMs)
  return { locked: retryAfterMs > 0, retryAfterMs, failures: failedAtMs.length, remaining, locks }
}

/** Why an attempt may not start, if it may not. */
function objectionTo(answer: StoreAnswer<Visit>): RefusalFields | undefined {
  if (!answer.ok) return refusalFor(answer)
  const { remaining, retryAfterMs } = answer.result.status
  if (remaining > 0) return undefined
  const wait =
    retryAfterMs < Infinity ? { retryAfterMs: retryAfterMs || UNDECIDED_MS } : { never: true as const }
  return { reason: 'rate_limited', cause: 'locked', detail: 'There have been too many attempts.', ...wait }
}

/**
 * Locks a key after `failures` failed attempts within `windowMs`. Tell `admit` what a failure is.
 *
 * @example
 * const logins = lockout({ name: 'login', failures: 5, windowMs: 900_000, lockMs: [900_000, 3_600_000] })
 * app.post('/login', admit(logins, { key: accountOf, failed: (c) => c.res.status === 401 }), login)
 */
export function lockout(options: LockoutOptions & { store?: MemoryStore | undefined }): SyncLockout
export function lockout(options: LockoutOptions): Lockout
export function lockout(options: LockoutOptions): Lockout {
  const check = checker('lockout')
  check.known(options, ['name', ...NUMBERS, 'clearOnSuccess', 'onLock', 'store', 'clock'])
  let rules = rulesOf(check, options)
  const onLock = check.callback('onLock', options.onLock)
  const binding = bindGateStore(check, options, 'lockout')
  const { name, storedName, store, clock } = binding
  claimName(check, binding, 'lockout', 'windowMs', () => rules.windowMs)
  const configure = configurer(options, NUMBERS, (check, changed) => {
    rules = rulesOf(check, changed)
  })

  /** A step that returns nothing writes nothing, and refuses its batch. */
  function visit(
    key: string | undefined,
    step?: RecordStep,
    terms?: Pick<Update<LockRecord, Visit>, 'onFailure' | 'always' | 'late'>,
    batch?: Batch,
  ): MaybePromise<StoreAnswer<Visit>> {
    const change: Update<LockRecord, Visit>['change'] = (stored, nowMs) => {
      const record = recordAt(stored, rules, nowMs)
      const next = step?.(record, nowMs)
      const result = {
        status: statusOf(record, rules, nowMs),
        newLockUntilMs: newLockOf(stored, next ?? record, nowMs),
      }
      return { result, ...(next && writeOf(next, rules)), refused: !next }
    }
    return store.run(
      {
        type: 'update',
        name: storedName,
        key,
        kind: RECORD_KIND,
        defaultOnFailure: 'closed',
        change,
        ...terms,
      },
      batch,
    )
  }

  /** Only one write can be the first to show a lock, so only one process tells of it. */
  function save(key: string | undefined, step: RecordStep, always = false): MaybePromise<void> {
    function tell({ newLockUntilMs: untilMs }: Visit): void {
      if (untilMs) callHook(onLock, { key: key ?? '', untilMs })
    }
    return andThen(visit(key, step, { always, late: tell }), (answer) =>
      answer.ok ? tell(answer.result) : undefined,
    )
  }

  /** Staff who act on `undefined` by mistake must not be told that it worked. */
  function override(key: string, step: RecordStep): MaybePromise<void> {
    if (typeof key !== 'string') checker(`lockout "${name}"`).fail('the key', key, 'a string')
    return forEachSpelling(key, (each) => visit(each, step, { onFailure: 'reject' }))
  }

  function peek(key: string, onFailure?: 'reject'): MaybePromise<LockoutStatus> {
    const read = (each: string) =>
      andThen(visit(each, undefined, { onFailure }), (answer): LockoutStatus => {
        if (answer.ok)
          return answer.local ? { ...answer.result.status, estimated: true } : answer.result.status
        const remaining = answer.failure === 'open' ? rules.failures : 0
        return { locked: false, retryAfterMs: 0, failures: 0, remaining, locks: 0, estimated: true }
      })
    return readBusiest(
      key,
      read,
      ({ retryAfterMs, remaining, locks }) => retryAfterMs || locks / 1e6 - remaining,
    )
  }

  return createGate(
    name,
    (counters): Omit<Lockout, 'name'> => ({
      perKey: true,
      needsFailed: true,
      honours: ['key', 'cost', 'failed'],
      batchesWith: store.shared ? store : undefined,
      enter(ticket) {
        const key = keyOf(name, ticket)
        const id = crypto.randomUUID()
        const onlyLooks = ticket?.cost === 0
        const begin: RecordStep = (record, nowMs) =>
          placesLeft(record, rules, nowMs) > 0 ? begun(record, rules, nowMs, id) : undefined
        const end = (outcome: Outcome, hadPlace: boolean) =>
          save(key, (record, nowMs) => ended(record, rules, nowMs, { id, hadPlace }, outcome), hadPlace)
        const asking = onlyLooks
          ? visit(key)
          : visit(key, begin, { late: () => end('ignored', true) }, ticket?.batch)
        return andThen(asking, (answer): Entry => {
          // Attempts that never reported have locked the key, and nobody has written that down.
          if (onLock && answer.ok && answer.result.newLockUntilMs) save(key, (record) => record)
          const objection = objectionTo(answer)
          if (objection) return counters.refuse(ticket, objection)
          if (onlyLooks) return counters.admit()
          if (answer.ok && answer.checkOnly) return NOTHING_HELD
          return counters.hold({ onEnd: ({ outcome }) => end(outcome, answer.ok && !answer.local) })
        })
      },
      check: (ticket) =>
        andThen(visit(keyOf(name, ticket)), (answer) => {
          const objection = objectionTo(answer)
          return {
            ok: !objection,
            retryAfterMs: objection?.never ? Infinity : (objection?.retryAfterMs ?? 0),
          }
        }),
      peek: (key) => peek(key),
      standing: (key) =>
        andThen(peek(key, 'reject'), ({ retryAfterMs, remaining, failures, locks }): Standing => {
          const wait = retryAfterMs > 0 && retryAfterMs < Infinity && { retryAfterMs }
          return { limited: remaining === 0, ...wait, ...{ failures, limit: rules.failures, locks } }
        }),
      lock(key, ms) {
        checker(`lockout "${name}"`).duration("the lock's length", ms, { endless: true })
        return override(key, (record, nowMs) => locked(record, nowMs, ms))
      },
      reset: (key) => override(key, (_, nowMs) => recordAt(undefined, rules, nowMs)),
      stats: () => ({
        ...counters.stats(),
        limit: rules.failures,
        windowMs: rules.windowMs,
        ...store.stats(storedName),
      }),
      configure,
    }),
    { clock },
  )
}
