// What a layer asks of a gate, checked in the same way for every layer. An option that the gate would ignore throws.

import type { Gate, GateOption, MaybePromise, Priority, Ticket } from '../admission/core/gate.js'
import { andThen } from '../admission/core/maybe-promise.js'
import type { Checker } from '../admission/core/options.js'
import { checkPriority, costOf } from '../admission/core/ticket.js'

/** A value, or the function that works it out for each call. */
export type FromInput<I, T> = T | ((input: I) => MaybePromise<T>)

interface Price<I> {
  readonly cost?: FromInput<I, number> | undefined
  readonly reserve?: FromInput<I, number> | undefined
  readonly priority?: FromInput<I, Priority | undefined> | undefined
}

type Terms = { readonly [Option in GateOption]?: unknown }

/** A fixed key is one budget for everyone. These are meant as the header to read each caller's key from. */
const HEADER_NAME = /^(x-|cf-)|^(authorization|cookie|user-agent|api[-_]?key)$/i

const WHAT_HONOURS: Record<GateOption, string> = {
  key: 'does not count by key (slots do with maxPerKey)',
  cost: 'does not count an amount',
  reserve: 'cannot hold an amount; give it a cost',
  priority: 'has no priorities',
  failed: 'does not count failures, as a lockout or a breaker does',
  refundWhen: 'has no charge to give back, as a rate or a quota has',
}

export function honours(gate: Gate, option: GateOption): boolean {
  return gate.honours ? gate.honours.includes(option) : option !== 'reserve'
}

/** Checks what can be checked without the gate. What a function returns is checked at each call. */
export function checkTerms(check: Checker, { key, cost, reserve, priority, failed }: Terms): void {
  if (key !== undefined && typeof key !== 'function' && (typeof key !== 'string' || key === '')) {
    check.fail('key', key, 'a function, or a string for one shared budget')
  }
  if (typeof key === 'string' && HEADER_NAME.test(key)) {
    const read = `(c) => c.req.header('${key}')`
    check.fail('key', key, `a function, such as ${read}, since a string is one budget for everyone`)
  }
  for (const [option, units] of Object.entries({ cost, reserve })) {
    if (units !== undefined && typeof units !== 'function' && !(typeof units === 'number' && units >= 0))
      check.fail(option, units, 'a number from 0 up, or a function that returns one')
  }
  if (cost !== undefined && reserve !== undefined) check.fail('reserve', reserve, 'given in place of cost')
  if (typeof priority !== 'function') checkPriority(check, priority ?? 'normal')
  check.callback('failed', failed)
}

/** Throws for an option that none of these gates honours. */
export function checkHonoured(check: Checker, gates: readonly Gate[], terms: Terms): void {
  for (const [option, why] of Object.entries(WHAT_HONOURS) as [GateOption, string][]) {
    // A fixed key asks for one budget for everyone, which is what a gate without keys has.
    if (terms[option] === undefined || (option === 'key' && typeof terms.key === 'string')) continue
    if (gates.some((gate) => honours(gate, option))) continue
    check.fail(option, terms[option], `left out, since "${gates[0]?.name}" ${why}`)
  }
}

/**
 * Whether a `failed` option that was given for a whole layer is meant for this gate. Beside a lockout it says what
 * a wrong password is, which is nothing to a breaker.
 */
export function sharesFailed(gate: Gate, layer: readonly { readonly gate: Gate }[]): boolean {
  return gate.needsFailed === true || !layer.some((each) => each.gate.needsFailed)
}

export function checkJudged(check: Checker, gate: Gate, failed: unknown, example: string): void {
  if (gate.needsFailed && !failed) check.fail('failed', failed, `given for a lockout, such as ${example}`)
}

export function evaluate<I, T>(option: FromInput<I, T>, input: I): MaybePromise<T> {
  return typeof option === 'function' ? (option as (input: I) => MaybePromise<T>)(input) : option
}

/** Writes on the ticket what this call costs and how it ranks. */
export function priced<I, T extends Ticket>(
  check: Checker,
  gate: Gate,
  { cost, reserve, priority }: Price<I>,
  input: I,
  ticket: T,
): MaybePromise<T> {
  const amount = cost ?? reserve
  if (amount === undefined && priority === undefined) return ticket
  return andThen(evaluate(amount ?? 1, input), (units) => {
    // A cost function that returns nothing is a mistake, not a cost of 1.
    ticket[reserve === undefined ? 'cost' : 'reserve'] = costOf(gate.name, units ?? null)
    if (amount !== undefined) ticket.hold = true
    return andThen(evaluate<I, Priority | undefined>(priority, input), (rank) => {
      ticket.priority = rank && checkPriority(check, rank)
      return ticket
    })
  })
}
