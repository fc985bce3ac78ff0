// An account's allowance: so many units for each period, kept in one ledger for each key. It charges for service
// only, and in doubt it undercharges and says so. admissions.ts and journal.ts say what happens when it breaks.

import { createGate } from '../core/create-gate.js'
import type { Budget, MaybePromise, Preview, Ticket } from '../core/gate.js'
import { keyOf } from '../core/keys.js'
import { andThen } from '../core/maybe-promise.js'
import { type Checker, checker, configurer } from '../core/options.js'
import { costOf } from '../core/ticket.js'
import { readBusiest } from '../spellings.js'
import { bindStore, claimName } from '../stores/binding.js'
import type { MemoryStore } from '../stores/memory/memory-store.js'
import { Admissions, type Call } from './admissions.js'
import { billing } from './billing.js'
import { hooksOf } from './hooks.js'
import type { Claim, Decision } from './ledger/decision.js'
import { LedgerStore } from './ledger-store.js'
import { numbersOf, Plans, type Terms } from './terms.js'
import type { PlanOptions, QuotaGate, SyncQuotaGate } from './types.js'

const NUMBERS = [
  'limit',
  'keepPeriods',
  'rollover',
  'thresholds',
  'leaseMs',
  'retryForMs',
  'lookupTimeoutMs',
] as const
const OTHERS = ['name', 'period', 'timeZone', 'anchor', 'onThreshold', 'onLostSettlement', 'store', 'clock']

/** A deploy would refill everyone and lose the history, so memory has to be asked for. */
function checkStore(check: Checker, { store, clock, period, keepPeriods, rollover }: PlanOptions): void {
  if (store || clock || ((period === 'hour' || period === 'day') && !keepPeriods && !rollover)) return
  check.fail(
    'store',
    store,
    'given for a quota that lasts a week or more or keeps history, since a restart empties memory. ' +
      'Use postgresStore(), redisStore() or the like, or memoryStore() if you mean that',
  )
}

function claimOf(check: Checker, name: string, ticket: Ticket = {}): Claim {
  const { cost, reserve, override } = ticket
  const hasLayer = ticket.hold !== undefined
  if (override !== undefined)
    check.fail('override', override, "left out; give the quota's limit as a function of the key")
  if (reserve === undefined)
    return { units: costOf(name, cost), isReserve: false, isHold: ticket.hold === true, hasLayer }
  if (cost !== undefined) check.fail('cost', cost, 'left out when reserve is given')
  if (!(typeof reserve === 'number' && reserve >= 0 && reserve <= Number.MAX_SAFE_INTEGER))
    check.fail('reserve', reserve, 'a finite number from 0 up')
  return { units: reserve, isReserve: true, isHold: true, hasLayer }
}

function previewOf({ refusal, budget, leftMs }: Decision): Preview {
  const retryAfterMs = refusal?.never ? Infinity : (refusal?.retryAfterMs ?? 0)
  return { ok: !refusal, retryAfterMs, budget, horizonMs: leftMs }
}

/**
 * Allows each key `limit` units for each hour, day, week, month or year.
 *
 * @example
 * const tokens = quota({
 *   name: 'tokens',
 *   period: 'month',
 *   limit: (account) => plans.tokensOf(account),
 *   anchor: (account) => plans.startedAt(account),
 *   keepPeriods: 12,
 *   store,
 * })
 * app.use('/chat', admit<AppEnv>(tokens, { key: (c) => c.get('account'), reserve: 4000 }))
 */
export function quota(
  options: PlanOptions<number, Date | number> & { store?: MemoryStore | undefined },
): SyncQuotaGate
export function quota(options: PlanOptions): QuotaGate
export function quota(options: PlanOptions): QuotaGate {
  const check = checker('quota')
  check.known(options, [...NUMBERS, ...OTHERS])
  const { limit } = numbersOf(check, options)
  const period = check.oneOf('period', options.period, ['hour', 'day', 'week', 'month', 'year'])
  check.callback('onLostSettlement', options.onLostSettlement)
  const binding = bindStore(check, options, `${typeof limit === 'number' ? limit : 'plan'}-per-${period}`)
  const { name, storedName, store, clock } = binding
  const plans = new Plans(check, options, binding)
  checkStore(check, options)
  claimName(check, binding, 'quota', 'period', () => period)
  const ledgers = new LedgerStore(store, storedName)
  const ticketCheck = checker(`gate "${name}"`)
  /** What `check` looked up, for the `enter` that follows with the same ticket. */
  const lookedUp = new WeakMap<Ticket, Terms>()

  function callOf(ticket: Ticket | undefined, known?: Terms): MaybePromise<Call> {
    const key = keyOf(name, ticket)
    const claim = claimOf(ticketCheck, name, ticket)
    return andThen(known ?? plans.termsFor(key, ticket?.signal), (terms) => ({ key, claim, terms }))
  }

  const configure = configurer(options, NUMBERS, (check, changed) => {
    const numbers = numbersOf(check, changed)
    checkStore(check, changed)
    plans.numbers = numbers
  })

  return createGate(
    name,
    (counters) => {
      const admissions = new Admissions(ledgers, hooksOf(name, options), counters)
      const peek = (key: string | undefined): MaybePromise<Budget> =>
        andThen(callOf({ key, cost: 0 }), (call) => andThen(admissions.look(call), ({ budget }) => budget))
      return {
        perKey: true,
        metered: true,
        bills: true,
        honours: ['key', 'cost', 'reserve', 'refundWhen'] as const,
        batchesWith: store.shared ? store : undefined,
        enter(ticket?: Ticket) {
          const terms = ticket && lookedUp.get(ticket)
          if (terms) lookedUp.delete(ticket)
          return andThen(callOf(ticket, terms), (call) => admissions.enter(call, ticket))
        },
        check: (ticket?: Ticket) =>
          andThen(callOf(ticket), (call) => {
            if (ticket) lookedUp.set(ticket, call.terms)
            return andThen(admissions.look(call), previewOf)
          }),
        peek: (key?: string) => readBusiest(key, peek, ({ remaining }) => -remaining),
        stats() {
          const { limit } = plans.numbers
          const [fromMs, toMs] = plans.calendar.periodAround(store.clock.wall())
          const bound = typeof limit === 'number' && { limit }
          return { ...counters.stats(), ...bound, windowMs: toMs - fromMs, ...store.stats(storedName) }
        },
        ...billing(name, ledgers, plans),
        configure,
      }
    },
    { clock },
  )
}
