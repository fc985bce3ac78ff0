// Takes over what a quota of 0.1 or 0.2 stored: a counter of the `calendar` algorithm, a `ledger1` value, or both.
// Old replicas go on writing those during a deploy, so the new ledger notes what it has taken, and each call adds
// only the difference. The old data is never changed.

import { type Policy, plus, US_PER_MS } from '../../algorithms/algorithm.js'
import { windowAround } from '../../algorithms/window.js'
import type { Clock } from '../../core/clock.js'
import { type Calendar, DAY } from '../../quota/calendar.js'
import type { LedgerValue, PeriodRecord } from '../../quota/ledger/format.js'
import { Ledger } from '../../quota/ledger/ledger.js'
import type { Terms } from '../../quota/terms.js'
import type { OldData, Step } from '../operation.js'

type OldPeriod = Pick<PeriodRecord, 'fromMs' | 'toMs' | 'limit' | 'used' | 'granted'> & {
  reached: [threshold: number, by: string][]
}

interface OldLedger {
  keepPeriods?: number
  periods: OldPeriod[]
  grantIds: [hash: string, forgetAtMs: number][]
  /** How much of the counter's period that ends at `toMs` is already in `periods`. */
  counter?: { used: number; toMs: number }
}

/** The counter, in its period that ends at `toMs`, as it was at `atMs`. */
interface Count {
  used: number
  toMs: number
  atMs: number
}

/** What the new ledger has taken over. */
interface Taken {
  atMs: number
  periods: Record<number, [used: number, granted: number]>
  /** What the counter had beyond the old ledger. */
  counter: [toMs: number, used: number]
  lastId: string
}

/** A store takes only finite limits. This one is never reached, and what is left of it tells what was used. */
const UNREACHABLE = 2 ** 50
/** Above this, a double has no room for nine decimals. */
const MOST_EXACT = 2 ** 22
/** How long after its period 0.2 kept a grant's id. */
const IDS_KEPT_MS = 90 * DAY
const MOST_REMEMBERED = 10_000
/** Old data that has been still for this long is looked at only this often. It may last a year. */
const QUIET_MS = 600_000

/** What this process last found of a key. */
interface Seen {
  /** A fractional count takes some thirty calls to find, and two to confirm. */
  readonly count: number
  readonly changedAtMs: number
  readonly atMs: number
}

/** A store tells only whole units, and whether a count is within a limit. So a fraction is found by bisection. */
async function readCounter(
  old: OldData,
  name: string,
  guess: number,
  edgesMs: readonly number[],
): Promise<Count> {
  const windowMs = (edgesMs[2] as number) - (edgesMs[1] as number)
  const policyOf = (limit: number): Policy => ({
    name,
    algorithm: 'calendar',
    limit,
    burst: limit,
    windowMs,
    edgesMs,
  })
  const stepAt = (count: number): number => (count < MOST_EXACT ? 1e-9 : 1 / 16)
  const isAtMost = async (limit: number): Promise<boolean> => (await old.decide(policyOf(limit))).ok
  async function isExactly(count: number): Promise<boolean> {
    const half = stepAt(count) / 2
    const [within, below] = await Promise.all([isAtMost(count || half), count > 0 && isAtMost(count - half)])
    return within && !below
  }
  async function search(whole: number): Promise<number> {
    if (whole > MOST_EXACT ** 2 || (await isExactly(whole))) return whole
    const [least, step] = [Math.max(0, whole - 1), stepAt(whole)]
    let [tooFew, enough] = [0, Math.round(2 / step)]
    while (enough - tooFew > 1) {
      const steps = Math.floor((tooFew + enough) / 2)
      if (await isAtMost(plus(least, steps * step))) enough = steps
      else tooFew = steps
    }
    return plus(least, enough * step)
  }

  const [verdict, isGuessRight] = await Promise.all([old.decide(policyOf(UNREACHABLE)), isExactly(guess)])
  const used = isGuessRight ? guess : await search(UNREACHABLE - verdict.remaining)
  return { used, atMs: verdict.at / US_PER_MS, toMs: windowAround(policyOf(1), verdict.at)[1] / US_PER_MS }
}

/** The old periods as they are. Their schedule is unknown, so the next call gives the last one its end. */
function opened({ periods, keepPeriods = 0 }: OldLedger): LedgerValue | undefined {
  const past = periods.map(
    ({ fromMs, toMs, limit }): PeriodRecord => ({ fromMs, toMs, limit, used: 0, granted: 0 }),
  )
  const current = past.pop()
  return current && { schedule: -1, current, past, keepPeriods }
}

/** Undefined if there is nothing new to take. */
function takeOver(
  stored: LedgerValue | undefined,
  old: OldLedger | undefined,
  count: Count,
  terms: Terms,
  nowMs: number,
) {
  const before = stored?.migrated as Taken | undefined
  if (before && count.atMs < before.atMs) return undefined
  const ledger = new Ledger(stored ?? (old && opened(old)), terms, nowMs)
  const taken: Taken = {
    atMs: count.atMs,
    periods: {},
    counter: [count.toMs, 0],
    lastId: before?.lastId ?? '',
  }

  for (const { fromMs, toMs, used, granted, reached } of old?.periods ?? []) {
    const [usedBefore, grantedBefore] = before?.periods[fromMs] ?? [0, 0]
    taken.periods[fromMs] = [used, granted]
    if (used === usedBefore && granted === grantedBefore && before?.periods[fromMs]) continue
    const period = ledger.charge(toMs > ledger.nowMs ? ledger.nowMs : fromMs, plus(used, -usedBefore))
    period.granted += granted - grantedBefore
    period.reached = [...new Map([...reached, ...(period.reached ?? [])])]
    ledger.keepUntil(toMs)
  }

  const carried = old?.counter?.toMs === count.toMs ? old.counter.used : 0
  const counted = before?.counter[0] === count.toMs ? before.counter[1] : 0
  // A counter that is gone has not been refunded.
  taken.counter[1] = count.used === 0 && carried > 0 ? 0 : plus(count.used, -carried)
  if (taken.counter[1] !== counted) ledger.charge(ledger.nowMs, plus(taken.counter[1], -counted))
  if (count.used > 0) ledger.keepUntil(count.toMs)

  const ids = old?.grantIds.slice(old.grantIds.findIndex(([hash]) => hash === taken.lastId) + 1) ?? []
  for (const [hash, forgetAtMs] of ids) {
    taken.lastId = hash
    ledger.keepUntil(forgetAtMs)
    ledger.isChanged = true
  }
  if (ids.length > 0) ledger.value.ids = [...(ledger.value.ids ?? []), ...ids]
  ledger.value.migrated = taken
  return ledger.toWrite()
}

/** The old data of one quota on one store. */
export class OldQuota {
  readonly #seen = new Map<string | undefined, Seen>()
  #edgesMs: readonly number[] = []

  constructor(
    readonly name: string,
    readonly clock: Clock,
  ) {}

  /** The parts of an operation that runs `change` on the ledger with the old data added. */
  around<Result>(
    change: Step<LedgerValue, Result>,
    key: string | undefined,
    terms: Terms,
    mustLook: boolean,
  ) {
    let step = change
    const older = async (old: OldData): Promise<Step<LedgerValue, Result> | undefined> => {
      if (!mustLook && this.#isQuiet(key)) return undefined
      const [ledger, count] = await Promise.all([
        old.value<OldLedger>('ledger1'),
        readCounter(old, this.name, this.#seen.get(key)?.count ?? 0, this.#edgesOf(terms.calendar)),
      ])
      // Even if nothing is found, since a count that was taken over may have been refunded to 0.
      step = (stored, nowMs, checkOnly) => {
        const write = takeOver(stored, ledger, count, terms, nowMs)
        this.#note(key, count.used, write !== undefined)
        const changed = change(write?.value ?? stored, nowMs, checkOnly)
        return changed.value === undefined ? { ...changed, ...write } : changed
      }
      return ledger || count.used > 0 ? step : undefined
    }
    const latest: typeof change = (stored, nowMs, checkOnly) => step(stored, nowMs, checkOnly)
    const lastsMs = ((terms.keepPeriods ?? 0) + 1) * terms.calendar.longestMs + IDS_KEPT_MS
    return { change: latest, older, lastsMs }
  }

  /** The starts of the last, this, the next and the following period, which is how a counter was told of them. */
  #edgesOf(calendar: Calendar): readonly number[] {
    const [fromMs, toMs] = calendar.periodAround(this.clock.wall())
    if (this.#edgesMs[1] !== fromMs)
      this.#edgesMs = [calendar.periodAround(fromMs - 1)[0], fromMs, ...calendar.periodAround(toMs)]
    return this.#edgesMs
  }

  /** Whether the key's old data has been still for a while, and was looked at lately. */
  #isQuiet(key: string | undefined): boolean {
    const seen = this.#seen.get(key)
    return !!seen && seen.atMs - seen.changedAtMs >= QUIET_MS && this.clock.now() - seen.atMs < QUIET_MS
  }

  #note(key: string | undefined, count: number, hasChanged: boolean): void {
    const atMs = this.clock.now()
    const changedAtMs = hasChanged ? atMs : (this.#seen.get(key)?.changedAtMs ?? atMs)
    if (this.#seen.size >= MOST_REMEMBERED) this.#seen.clear()
    this.#seen.set(key, { count, changedAtMs, atMs })
  }
}
