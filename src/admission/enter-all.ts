// Several gates, all or nothing: a refusal by one leaves the others uncharged.
//
// Gates that hold something or may wait go first, since undoing them costs nothing. The budgets then go in one
// step if they share a store that can do that. Otherwise each is looked at before any is charged, which in
// memory is still one step; if a race is lost after the look, earlier charges are given back, and quotas go
// last so that they are the least likely to need it.

import { isPromise } from './entry.js'
import type { Entry, Gate, MaybePromise } from './gate.js'
import { Meter, type PlannedTicket } from './meter.js'
import { Charged } from './metered-permit.js'
import type { Answer, Charge } from './stores/store.js'

export interface Visit {
  readonly gate: Gate
  readonly ticket: PlannedTicket
}

/** One entry per visit. If any is a refusal, the permits among them are spent and only report a budget. */
export type Entries = (Entry | undefined)[]

interface Bill {
  readonly index: number
  readonly meter: Meter
  readonly charge: Charge
}

function fits(answer: Answer): boolean {
  return typeof answer === 'string' ? answer === 'open' : answer.ok
}

function all<T>(values: MaybePromise<T>[]): MaybePromise<T[]> {
  return values.some(isPromise) ? Promise.all(values) : (values as T[])
}

function inOneStep(bills: Bill[]): MaybePromise<Answer[]> | undefined {
  const store = bills[0]?.meter.placement.store
  const together = bills.every(
    ({ meter, charge }) => meter.placement.store === store && meter.isOrdinary(charge),
  )
  const accounts = new Set(bills.map(({ charge }) => `${charge.policy.name}\n${charge.key}`))
  return together && accounts.size === bills.length
    ? store?.decideAll?.(bills.map((bill) => bill.charge))
    : undefined
}

async function undo(entries: Entries): Promise<void> {
  for (const entry of entries) if (entry?.ok) entry.release('ignored')
  await all(entries.map((entry) => (entry instanceof Charged ? entry.settle(0) : undefined)))
}

export async function enterAll(visits: readonly Visit[]): Promise<Entries> {
  const entries: Entries = visits.map(() => undefined)
  const bills = visits.flatMap(({ gate, ticket }, index): Bill[] =>
    gate instanceof Meter && !gate.paces ? [{ index, meter: gate, charge: gate.chargeFor(ticket) }] : [],
  )
  const isRefused = (): boolean => entries.some((entry) => entry && !entry.ok)
  const record = ({ index, meter, charge }: Bill, answer: Answer, look: boolean): void => {
    entries[index] = meter.conclude({ ...charge, look }, answer, visits[index]?.ticket)
  }

  try {
    for (const [index, { gate, ticket }] of visits.entries()) {
      if (isRefused() || bills.some((bill) => bill.index === index)) continue
      entries[index] = await gate.enter(ticket)
    }

    const atomic = isRefused() ? undefined : inOneStep(bills)
    // The look also runs after a refusal, so that Retry-After can allow for every budget.
    const asked = atomic ?? all(bills.map(({ meter, charge }) => meter.ask({ ...charge, look: true })))
    const answers = isPromise(asked) ? await asked : asked
    const refused = isRefused() || !answers.every(fits)
    if (atomic || refused) {
      for (const [i, bill] of bills.entries()) record(bill, answers[i] as Answer, refused)
    } else {
      const isQuota = (bill: Bill): number => Number(bill.meter.reason === 'quota_exceeded')
      for (const bill of bills.sort((a, b) => isQuota(a) - isQuota(b))) {
        const answer = bill.meter.ask(bill.charge)
        record(bill, isPromise(answer) ? await answer : answer, false)
        if (isRefused()) break
      }
    }
  } catch (error) {
    await undo(entries)
    throw error
  }
  if (isRefused()) await undo(entries)
  return entries
}
