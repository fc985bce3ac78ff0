// How a journal's totals enter a ledger. The ledger keeps the last that it was given as the journal's posting, and
// charges only the difference, so totals that are sent again count once.
//
// What a posting holds stops counting when its lease runs out. The posting itself stays until its own process has
// closed the journal, or else for long after the store has been reachable again.

import { plus } from '../../algorithms/algorithm.js'
import { DAY } from '../calendar.js'
import type { Usage } from '../types.js'
import type { Amounts, PeriodRecord, Posting } from './format.js'
import type { Ledger } from './ledger.js'

const SWEEP_EVERY_MS = 60_000
/** With no more postings than this, a lapsed one is kept for a day. */
const FEW_POSTINGS = 16

export const NOTHING: Amounts = { held: 0, used: 0 }

export function sum(a: Amounts, b: Amounts): Amounts {
  return { held: plus(a.held, b.held), used: plus(a.used, b.used) }
}

export function difference(a: Amounts, b: Amounts): Amounts {
  return { held: plus(a.held, -b.held), used: plus(a.used, -b.used) }
}

export const netOf = ({ admitted, changed }: Posting): Amounts => sum(admitted, changed)

/** A threshold that a journal has reached, in this write or an earlier one. */
export interface Crossing {
  readonly threshold: number
  readonly usage: Usage
}

/** Puts the posting in place of its journal's last, and of those whose journals have closed. */
export function post(
  ledger: Ledger,
  posting: Posting,
  change: Amounts,
  hasClosed: (journal: string) => boolean,
): Crossing[] {
  const { value, terms } = ledger
  const period = ledger.charge(posting.fromMs, change.used)
  const postings =
    value.postings?.filter(({ journal }) => journal !== posting.journal && !hasClosed(journal)) ?? []
  // No reply from memory is ever lost, so there a posting is only for its hold.
  if (terms.isShared || netOf(posting).held > 0) postings.push(posting)
  value.postings = postings.length > 0 ? postings : undefined
  if (terms.isShared) sweep(ledger, postings)
  if (period === ledger.current) ledger.expireRefund(-plus(change.used, change.held))
  return terms.thresholds.length > 0 ? crossings(ledger, posting.journal, period) : []
}

function crossings(ledger: Ledger, journal: string, period: PeriodRecord): Crossing[] {
  const share = period.used / ((period.limit ?? Infinity) + period.granted)
  for (const threshold of ledger.terms.thresholds) {
    if (share >= threshold && !period.reached?.some(([other]) => other === threshold))
      period.reached = [...(period.reached ?? []), [threshold, journal]]
  }
  const own = period.reached?.filter(([, by]) => by === journal) ?? []
  return own.map(([threshold]) => ({ threshold, usage: ledger.usageOf(period) }))
}

/** Forgets what had lapsed by the sweep before, so that time in which nobody could write does not count. */
function sweep({ value, nowMs }: Ledger, postings: readonly Posting[]): void {
  const { sweptAtMs = 0 } = value
  if (postings.length < 2 || nowMs < sweptAtMs + SWEEP_EVERY_MS) return
  const keepFromMs = postings.length > FEW_POSTINGS ? sweptAtMs : sweptAtMs - DAY
  for (const { untilMs } of postings)
    if (untilMs < keepFromMs) value.forgottenToMs = Math.max(value.forgottenToMs ?? 0, untilMs)
  value.postings = postings.filter(({ untilMs }) => untilMs >= keepFromMs)
  value.sweptAtMs = Math.floor(nowMs)
}
