// What billing and support ask of a quota. Each checks its arguments first, and answers with the store's own
// figures or rejects.

import { plus } from '../algorithms/algorithm.js'
import { hashKey } from '../core/keys.js'
import { andThen } from '../core/maybe-promise.js'
import { type Checker, checker } from '../core/options.js'
import { forEachSpelling, readBusiest } from '../spellings.js'
import { DAY } from './calendar.js'
import { type Change, ChangeIds } from './change-ids.js'
import { NEVER } from './ledger/credits.js'
import { decide } from './ledger/decision.js'
import type { Ledger } from './ledger/ledger.js'
import type { LedgerStore } from './ledger-store.js'
import { epochMsOf, type Plans } from './terms.js'
import type { QuotaGate, Usage } from './types.js'

/** Counted from when the grant ends. Payment providers resend a webhook for days. */
const GRANT_ID_KEPT_MS = 90 * DAY

const ONE_UNIT = { units: 1, isReserve: false, isHold: false, hasLayer: false }

type Billing = Pick<QuotaGate, 'usage' | 'grant' | 'adjust' | 'reset' | 'standing'>

function hashOfId(check: Checker, key: unknown, id: unknown): string {
  if (typeof key !== 'string') check.fail('the key', key, 'a string')
  if (typeof id !== 'string' || !id)
    check.fail('id', id, "text that names this change, such as the payment's id")
  return hashKey(id as string).slice(0, 20)
}

export function billing(name: string, ledgers: LedgerStore, plans: Plans): Billing {
  const ids = new ChangeIds(ledgers)
  const visit = <Result>(key: string | undefined, step: (ledger: Ledger) => Result) =>
    andThen(plans.termsFor(key), (terms) => ledgers.require(key, terms, step))
  const read = <Result extends Usage>(key: string | undefined, step: (ledger: Ledger) => Result) =>
    readBusiest(
      key,
      (each) => visit(each, step),
      ({ used, reserved }) => used + reserved,
    )
  const makeOnce = (key: string, hash: string, change: Change) =>
    andThen(plans.termsFor(key), (terms) => ids.makeOnce(key, terms, hash, change))

  function periodsAgoOf(check: Checker, given: unknown = 0): number {
    const periodsAgo = check.count('periodsAgo', given, { finite: true })
    const { keepPeriods = 0 } = plans.numbers
    if (periodsAgo > keepPeriods)
      check.fail('periodsAgo', periodsAgo, `at most keepPeriods, which is ${keepPeriods}`)
    return periodsAgo
  }

  return {
    reset: (key) => forEachSpelling(key, (each) => visit(each, (ledger) => ledger.reset())),

    standing: (key) =>
      read(key, (ledger) => {
        const { refusal } = decide(ledger, ONE_UNIT, true)
        const wait = refusal?.retryAfterMs !== undefined && { retryAfterMs: refusal.retryAfterMs }
        return { limited: refusal !== undefined, ...wait, ...ledger.usageOf(ledger.current) }
      }),

    async usage(key, options = {}) {
      const check = checker(`quota "${name}": usage`)
      check.known(options, ['periodsAgo'])
      const periodsAgo = periodsAgoOf(check, options.periodsAgo)
      return read(key, (ledger) => ledger.usageOf(ledger.periodsAgo(periodsAgo)))
    },

    async grant(key, amount, options) {
      const check = checker(`quota "${name}": grant`)
      const hash = hashOfId(check, key, options?.id)
      check.count('the amount', amount, { min: 1, finite: true })
      check.known(options, ['id', 'expiresAt'])
      const { expiresAt } = options
      const untilMs =
        expiresAt === undefined
          ? undefined
          : expiresAt === Infinity
            ? NEVER
            : epochMsOf(check, 'expiresAt', expiresAt)
      return makeOnce(key, hash, (ledger) => {
        if (untilMs !== undefined && untilMs <= ledger.nowMs)
          return new RangeError(
            `${check.owner}: expiresAt is ${new Date(untilMs).toISOString()}, which has passed`,
          )
        ledger.grant(amount, untilMs)
        return Math.min(NEVER, (untilMs ?? ledger.current.toMs) + GRANT_ID_KEPT_MS)
      })
    },

    async adjust(key, amount, options) {
      const check = checker(`quota "${name}": adjust`)
      const hash = hashOfId(check, key, options?.id)
      if (!Number.isFinite(amount))
        check.fail('the amount', amount, 'a finite number, below 0 to give units back')
      check.known(options, ['id', 'periodsAgo'])
      const periodsAgo = periodsAgoOf(check, options.periodsAgo)
      return makeOnce(key, `~${hash}`, (ledger) => {
        const { fromMs, used } = ledger.periodsAgo(periodsAgo)
        if (amount < 0 && plus(used, amount) < 0)
          return new RangeError(
            `${check.owner}: the amount is ${amount}, but the period has used only ${Math.max(0, used)}`,
          )
        const period = ledger.charge(fromMs, amount)
        period.adjusted = plus(period.adjusted ?? 0, amount)
        if (period === ledger.current) ledger.expireRefund(-amount)
        return NEVER
      })
    },
  }
}
