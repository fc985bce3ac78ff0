// From a request to the gate it must pass and the ticket it shows there.

import type { Context, Env } from 'hono'
import type { Batch, Gate, MaybePromise, Priority, Ticket } from '../../admission/core/gate.js'
import { BY_ADDRESS } from '../../admission/core/keys.js'
import { andThen } from '../../admission/core/maybe-promise.js'
import type { Checker } from '../../admission/core/options.js'
import { checkTerms, priced } from '../../engine/terms.js'
import { isResponse } from '../../service/http.js'
import { clientAddress, findAddress } from '../address/client-address.js'
import type { FromRequest } from '../layer.js'
import { requestSignal, stateOf } from '../request-state.js'
import { routeName } from '../route-name.js'

export type GateChoice<E extends Env> = Gate | FromRequest<E, Gate>

export interface TicketOptions<E extends Env = Env> {
  /** Whose budget pays: the client's address by default. A fixed string makes one budget for everyone. */
  key?: string | FromRequest<E, string | number | null | undefined> | undefined
  /** The price, 1 by default. A quota charges it only if the request is served. */
  cost?: number | FromRequest<E, number> | undefined
  /** In place of `cost`: the most that the request may use. Only what is spent or settled is charged. */
  reserve?: number | FromRequest<E, number> | undefined
  priority?: Priority | FromRequest<E, Priority | undefined> | undefined
  /**
   * What to do when `key` finds nothing: throw (`error`, the default), pass uncounted (`skip`), count by
   * `address`, or answer with your own response.
   */
  onMissingKey?: 'error' | 'skip' | 'address' | FromRequest<E, Response> | undefined
}

export const TICKET_OPTIONS = ['key', 'cost', 'reserve', 'priority', 'onMissingKey'] as const

export class RequestTicket implements Ticket {
  readonly #c: Context
  cost: number | undefined
  reserve: number | undefined
  hold = false
  priority: Priority | undefined
  override: Ticket['override']
  batch: Batch | undefined

  constructor(
    c: Context,
    readonly dryRun: boolean,
    public key?: string | undefined,
  ) {
    this.#c = c
  }

  /** Made only for a gate that is about to wait. */
  get signal(): AbortSignal {
    return requestSignal(this.#c)
  }

  /** Most gates want it only for a refusal. */
  get route(): string | undefined {
    return routeName(this.#c)
  }
}

/** Makes the getters the ticket's own, so that a gate that passes on `{ ...ticket }` does not lose them. */
export function makeCopyable(ticket: Ticket): void {
  Object.defineProperties(ticket, GETTERS)
}

const { signal, route } = Object.getOwnPropertyDescriptors(RequestTicket.prototype)
const GETTERS = { signal: { ...signal, enumerable: true }, route: { ...route, enumerable: true } }

/** Whether the ticket's key is the caller's address, however the layer came by it. */
export function isByAddress(c: Context, { key }: Ticket): boolean {
  const { address } = stateOf(c)
  return address !== undefined && (key === address || key === BY_ADDRESS + address)
}

/** Thrown in place of a ticket, with what `onMissingKey` has answered. */
export class MissingKey {
  constructor(readonly response: Response) {}
}

function defaultKey(c: Context, gate: Gate): string | undefined {
  if (gate.perKey) return clientAddress(c)
  return gate.perKey === undefined ? findAddress(c) : undefined
}

/** Checks the options, and returns the function that makes tickets by them. With none, the gate is passed uncounted. */
export function ticketMaker<E extends Env>(
  check: Checker,
  options: TicketOptions<E>,
  dryRun: boolean,
): (c: Context<E>, gate: Gate) => MaybePromise<Ticket | undefined> {
  const { key, cost, reserve, priority, onMissingKey = 'error' } = options
  const price = { cost, reserve, priority }
  checkTerms(check, options)
  if (options.onMissingKey !== undefined && typeof key !== 'function')
    check.fail('onMissingKey', onMissingKey, 'given together with a key function')
  if (typeof onMissingKey !== 'function')
    check.oneOf('onMissingKey', onMissingKey, ['error', 'skip', 'address'])

  function ticketFor(c: Context<E>, gate: Gate, whose: string | undefined): MaybePromise<Ticket> {
    return priced(check, gate, price, c, new RequestTicket(c, dryRun, whose))
  }

  function keyed(c: Context<E>, gate: Gate, found: unknown): MaybePromise<Ticket | undefined> {
    if (found === undefined || found === null || found === '') return withoutKey(c, gate)
    if (typeof found !== 'string' && !Number.isFinite(found)) {
      throw new TypeError(
        `${check.owner} "${gate.name}": key returned a value of type ${typeof found}; it must return a string`,
      )
    }
    const whose = String(found)
    return ticketFor(c, gate, whose.startsWith(BY_ADDRESS) ? BY_ADDRESS + whose : whose)
  }

  function withoutKey(c: Context<E>, gate: Gate): MaybePromise<Ticket | undefined> {
    if (onMissingKey === 'error') {
      throw new Error(
        `${check.owner} "${gate.name}": key returned nothing. The likely cause is the order of the middleware: mount ` +
          'this layer after the auth middleware that sets the key. For callers who may have none, set onMissingKey.',
      )
    }
    if (onMissingKey === 'address') return ticketFor(c, gate, BY_ADDRESS + clientAddress(c))
    if (onMissingKey === 'skip' || dryRun) return undefined
    return andThen(onMissingKey(c), (response) => {
      if (isResponse(response)) throw new MissingKey(response)
      return check.fail(
        'what onMissingKey returned',
        response,
        "a Response; to let such callers in, use 'skip'",
      )
    })
  }

  if (typeof key !== 'function') return (c, gate) => ticketFor(c, gate, key ?? defaultKey(c, gate))
  return (c, gate) => andThen(key(c), (found) => keyed(c, gate, found))
}
