// A caller's pace over HTTP, with per-address plus optional session double-charging.
//
// The address pays first and always, even if the session then refuses, so inventing cookies gains no more than
// the address's budget. The price is that one looping session can drain its neighbours behind a NAT;
// `chargeRefused: false` trades the other way. A full session table falls back to the address alone.

import type { Context, Env } from 'hono'
import { parse } from 'hono/utils/cookie'
import type { Budget, Gate, MaybePromise, Refusal, Standing, Ticket } from '../admission/core/gate.js'
import { hashKey } from '../admission/core/keys.js'
import { andThen, isPromise } from '../admission/core/maybe-promise.js'
import { checker } from '../admission/core/options.js'
import { refusal } from '../admission/core/refusal.js'
import type { MeteredGate } from '../admission/metered/metered-gate.js'
import { type ConfigurableRate, RATE_OPTIONS, type RateOptions, rateGate } from '../admission/rate/rate.js'
import { acquire } from '../engine/acquire.js'
import { undo } from '../engine/permits.js'
import { admission } from './admit/admission.js'
import type { AdmitOptions } from './admit/admit.js'
import { bindGate } from './admit/gate-binding.js'
import { ADMISSION_OPTIONS } from './admit/settings.js'
import { TICKET_OPTIONS } from './admit/ticket.js'
import type { FromRequest, GateLayer } from './layer.js'
import type { RequestAcquisition } from './request-state.js'

export interface SessionOptions {
  /** The cookie whose value names the session. Only its hash is kept. */
  cookie: string
  limit: number
  /** The layer's own window by default. */
  windowMs?: number | undefined
  burst?: number | undefined
  /** Blocks the session, as the layer's own `blockMs` does the address. */
  blockMs?: number | undefined
  /** Whether the address pays for a request that the session refuses. True by default. */
  chargeRefused?: boolean | undefined
}

export interface RateLimitOptions<E extends Env = Env>
  extends Omit<RateOptions, 'limit' | 'windowMs'>,
    AdmitOptions<E> {
  /** Units per window, or a function that looks up the caller's plan. */
  limit: number | FromRequest<E, number>
  windowMs: number | FromRequest<E, number>
  /** A second budget, charged as well when the cookie is there. */
  session?: SessionOptions | undefined
}

function sessionGate<E extends Env>(
  name: string,
  options: RateLimitOptions<E>,
  session: SessionOptions,
): MeteredGate {
  const inner = checker('rateLimit: session')
  inner.known(session, ['cookie', 'limit', 'windowMs', 'burst', 'blockMs', 'chargeRefused'])
  if (typeof session.cookie !== 'string' || !session.cookie)
    inner.fail('cookie', session.cookie, 'the name of a cookie')
  inner.oneOf('chargeRefused', session.chargeRefused ?? true, [true, false])
  const { algorithm, store, clock, windowMs } = options
  const numbers = {
    limit: session.limit,
    burst: session.burst,
    blockMs: session.blockMs,
    windowMs: session.windowMs ?? (windowMs as number),
  }
  const own = `${name.slice(0, 92)}-session`
  return rateGate(inner, { ...numbers, algorithm, store, clock, name: options.name && own }, own)
}

/** The refused call may have spent the address's last unit, and its Retry-After must allow for that. */
async function allowingFor({ gate, ticket }: RequestAcquisition, refused: Refusal): Promise<Refusal> {
  if (refused.retryAfterMs === undefined) return refused
  const retryAfterMs = (await gate.check?.(ticket))?.retryAfterMs ?? 0
  return retryAfterMs > refused.retryAfterMs ? refusal(refused.gate, { ...refused, retryAfterMs }) : refused
}

/**
 * The bytes of the cookie that `getCookie` would pick, however they are spelt. Hono throws and catches once for
 * each broken escape, thousands of times in one header, so it is shown none; `unescape` never throws.
 */
function sessionToken(c: Context, name: string): string {
  const hidden = (text = ''): string => text.replaceAll('%', '%25')
  const wanted = hidden(name)
  return unescape(parse(hidden(c.req.header('cookie')), wanted)[wanted] ?? '')
}

function isTableFull({ entry }: RequestAcquisition): boolean {
  return entry?.ok === false && entry.reason === 'server_busy'
}

async function acquireBoth(address: RequestAcquisition, own: RequestAcquisition, chargesRefused: boolean) {
  await acquire(chargesRefused ? [address] : [address, own])
  if (address.entry?.ok === false) return
  if (chargesRefused) {
    await acquire([own])
    if (own.entry?.ok !== false || isTableFull(own)) return
    // Its charge stands.
    address.isDone = true
    own.entry = await allowingFor(address, own.entry)
  } else if (isTableFull(own)) {
    await undo([address], 'refused')
    await acquire([Object.assign(address, { entry: undefined, isDone: false })])
  }
}

/**
 * Limits each caller to `limit` requests per `windowMs`, by address unless `key` says otherwise.
 *
 * @example
 * app.use(rateLimit({ limit: 240, windowMs: 60_000, session: { cookie: 'sid', limit: 60 } }))
 */
export function rateLimit<E extends Env = Env>(
  options: RateLimitOptions<E>,
): GateLayer<E, MeteredGate & ConfigurableRate> & ConfigurableRate {
  const check = checker('rateLimit')
  check.known(options, [...RATE_OPTIONS, ...TICKET_OPTIONS, ...ADMISSION_OPTIONS, 'session'])
  const { limit, windowMs, session, dryRun } = options
  const byPlan = typeof limit === 'function' || typeof windowMs === 'function'
  // Numbers chosen per request travel on the ticket, in place of these.
  const numbers = {
    limit: typeof limit === 'function' ? Infinity : limit,
    windowMs: typeof windowMs === 'function' ? 1 : windowMs,
  }
  const gate = rateGate(check, { ...options, ...numbers }, byPlan ? 'plan' : undefined)
  if (byPlan) {
    const { configure, standing, stats } = gate as Required<typeof gate>
    gate.configure = (changes) => {
      for (const option of ['limit', 'windowMs'] as const) {
        if (typeof options[option] === 'function' && changes?.[option] !== undefined)
          checker('configure').fail(
            option,
            changes[option],
            'left out, since it is looked up for each request',
          )
      }
      configure(changes)
    }
    // Until a key's plan is known, the numbers above would pass for it.
    gate.standing = (key) =>
      andThen(standing(key), (found) => {
        const { limit, windowMs, remaining: _, resetMs: __, ...rest } = found as Standing & Budget
        return limit === numbers.limit && windowMs === numbers.windowMs ? rest : found
      })
    gate.stats = () => {
      const { windowMs: _, ...rest } = stats()
      return rest
    }
  }
  const gates: Gate[] = []
  const prepare = bindGate(check, { ...options, gate }, options, gates)
  const sessions = session && sessionGate(gate.name, options, session)
  if (sessions) gates.push(sessions)

  async function lookUpPlan(c: Context<E>, ticket: Ticket): Promise<void> {
    ticket.override = {}
    // A function that returns nothing is a mistake, not a reason to use the gate's own number.
    if (typeof limit === 'function') ticket.override.limit = check.count('limit', await limit(c))
    if (typeof windowMs === 'function') ticket.override.windowMs = check.count('windowMs', await windowMs(c))
  }

  function enter(c: Context<E>, held: RequestAcquisition[], address: RequestAcquisition): MaybePromise<void> {
    held.push(address)
    const token = session && address.ticket && sessionToken(c, session.cookie)
    if (!sessions || !token) return acquire(held)
    const { cost, reserve, hold, route } = address.ticket ?? {}
    const ticket = { key: hashKey(token), cost, reserve, hold, route, dryRun }
    const own = { ...address, source: sessions, gate: sessions, ticket, twinOf: gate }
    return acquireBoth(address, own, session.chargeRefused ?? true).finally(() => {
      if (!isTableFull(own)) held.push(own)
    })
  }

  async function enterLater(
    c: Context<E>,
    held: RequestAcquisition[],
    prepared: MaybePromise<RequestAcquisition>,
  ) {
    const address = await prepared
    if (byPlan && address.ticket) await lookUpPlan(c, address.ticket)
    return enter(c, held, address)
  }

  const layer = admission(check, options, {
    gates,
    sources: gates,
    reserves: options.reserve !== undefined,
    acquire(c, held) {
      const address = prepare(c)
      return byPlan || isPromise(address) ? enterLater(c, held, address) : enter(c, held, address)
    },
  })
  return Object.assign(layer as GateLayer<E, typeof gate>, { configure: gate.configure })
}
