// How a handler reaches the permits of its request.

import type { Context } from 'hono'
import { nothing } from '../../admission/core/abort.js'
import type { Gate, MaybePromise, Permit } from '../../admission/core/gate.js'
import { isPromise } from '../../admission/core/maybe-promise.js'
import { isGate } from '../../admission/core/ticket.js'
import { type Admission, type RequestAcquisition, stateOf } from '../request-state.js'

/** The permit of a layer: it can always be settled, which does nothing where there is no budget. */
export interface LayerPermit extends Permit {
  settle(actualCost: number): MaybePromise<void>
  spend(units: number): void
}

/** A gate, or the function a layer was given to choose one. */
type GateOrChoice<P extends Permit> = Gate<P> | ((c: never) => MaybePromise<Gate<P>>)

/** Stands in under `skip` and `dryRun`, so that handlers need no second path. */
const INERT = {
  ok: true,
  budget: { limit: Infinity, windowMs: 0, remaining: Infinity, resetMs: 0 },
  release: nothing,
  handOver: () => ({ id: 'none', cost: 0 }),
  [Symbol.dispose]: nothing,
} as const

interface Found {
  real: RequestAcquisition[]
  /** Those of dry runs, whose charges are settled like real ones so that their counts are true. */
  dry: RequestAcquisition[]
  /** What a dry run asked to reserve, whether or not it would have been given it. */
  asked: number | undefined
}

const gatesOf = (layer: object): readonly object[] => ('gates' in layer ? (layer.gates as Gate[]) : [layer])

/** The permits of this request that concern a gate or a layer. */
function find(owner: string, c: Context, wanted: object): Found {
  const own = gatesOf(wanted)
  const { admissions, layers } = stateOf(c)
  const exact = admissions.find(({ settings }) => settings.gates === own)
  const concerns = ({ gate, source }: RequestAcquisition): boolean =>
    own.includes(source) || own.includes(gate)
  const met = (dryRun: boolean): RequestAcquisition[] =>
    (exact ? [exact] : admissions)
      .flatMap((each) => (each.dryRun === dryRun ? each.acquisitions : []))
      .filter((each) => exact || concerns(each))
  const [real, dry] = [met(false), met(true)]
  // A skipped layer that chooses its gate never did, so it may be any.
  const wasSkipped = ({ settings, acquisitions }: Admission): boolean =>
    acquisitions.length === 0 && settings.sources.some((each) => own.includes(each) || !isGate(each))
  const hasPassed = real.length + dry.length > 0 || layers.includes(wanted) || admissions.some(wasSkipped)
  if (!hasPassed) {
    const what = isGate(wanted) ? `a layer for the gate "${wanted.name}"` : 'that layer'
    throw new Error(`${owner}: this request has not passed ${what}; mount it before the handler`)
  }
  const isAdmitted = ({ entry }: RequestAcquisition): boolean => entry?.ok === true
  const asked = dry.find(({ ticket }) => ticket?.reserve !== undefined)?.ticket?.reserve
  return { real: real.filter(isAdmitted), dry: dry.filter(isAdmitted), asked }
}

const permitIn = ({ entry }: RequestAcquisition): Permit => entry as Permit

/** Those that an amount can be meant for: the ones with a cost, or else a quota, or else any that has a charge. */
function charged(held: RequestAcquisition[]): RequestAcquisition[] {
  const settling = held.filter((each) => permitIn(each).settle)
  const choices = [settling.filter(({ ticket }) => ticket?.hold), settling.filter(({ gate }) => gate.bills)]
  return choices.find((some) => some.length > 0) ?? settling
}

/** Gates count in different units, so an amount goes to one of them. */
function payer(held: RequestAcquisition[]): Permit[] {
  const some = charged(held)
  const gates = new Set(some.map(({ gate, twinOf }) => twinOf ?? gate))
  if (gates.size <= 1) return some.map(permitIn)
  const names = [...gates].map(({ name }) => `"${name}"`).join(' or ')
  throw new Error(`permitOf: is this amount for ${names}? Pass that gate in place of the layer`)
}

/** Several permits, or none, as one. */
function asOne({ real, dry, asked }: Found, isLayer: boolean): Permit {
  const permits = real.map(permitIn)
  const [only] = permits
  if (only && permits.length + dry.length === 1 && (!isLayer || only.spend)) return only
  const amounts = {
    reserved: Math.min(asked ?? Infinity, ...permits.map(({ reserved }) => reserved ?? Infinity)),
    settle(actualCost: number): MaybePromise<void> {
      const settling = payer([...real, ...dry]).map((permit) => permit.settle?.(actualCost))
      return settling.some(isPromise) ? Promise.all(settling).then(nothing) : undefined
    },
    spend(units: number): void {
      for (const permit of payer([...real, ...dry])) {
        if (!permit.spend) throw new TypeError('permitOf: this gate cannot be spent bit by bit; use settle')
        permit.spend(units)
      }
    },
  }
  if (!only) return { ...INERT, ...amounts }
  const release: Permit['release'] = (outcome) => {
    for (const permit of permits) permit.release(outcome)
  }
  return {
    ok: true,
    get budget() {
      const isPriced = real.some(({ ticket, entry }) => ticket?.hold && entry?.budget)
      const budgets = real.flatMap(
        ({ ticket, entry }) => ((ticket?.hold || !isPriced) && entry?.budget) || [],
      )
      return budgets.sort((a, b) => a.remaining - b.remaining)[0]
    },
    ...amounts,
    release,
    [Symbol.dispose]: () => void release('ignored'),
  }
}

/**
 * The permit that this request holds, to read its budget or settle its cost. The layer still releases it.
 *
 * @example
 * app.post('/chat', admit(tokens, { key: account, reserve: 4000 }), async (c) => {
 *   const reply = await complete(await c.req.text())
 *   await permitOf(c, tokens).settle(reply.tokens)
 *   return c.json(reply)
 * })
 */
export function permitOf<P extends Permit>(c: Context, gate: GateOrChoice<P>): P
export function permitOf(c: Context, layer: { readonly gates: readonly Gate[] }): LayerPermit
export function permitOf(c: Context, gateOrLayer: object): Permit {
  return asOne(find('permitOf', c, gateOrLayer), 'gates' in gateOrLayer)
}

/**
 * Takes the request's permit over for good: from now on the caller releases it. This makes a limit on
 * creating things: take the permit, create, then keep it for as long as the thing lives.
 *
 * @example
 * app.post('/tables', admit(tables), (c) => c.json(lobby.open(keep(c, tables)), 201))
 */
export function keep<P extends Permit>(c: Context, gate: GateOrChoice<P>): P
export function keep(c: Context, layer: { readonly gates: readonly Gate[] }): LayerPermit
export function keep(c: Context, gateOrLayer: object): Permit {
  const found = find('keep', c, gateOrLayer)
  for (const acquisition of found.real) acquisition.isDone = true
  for (const permit of found.real.map(permitIn)) permit.detach?.()
  return asOne(found, 'gates' in gateOrLayer)
}
