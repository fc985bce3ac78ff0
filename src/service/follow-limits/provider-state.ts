// All that is known of one provider's limits, and the steps that change it: `take` before a call, and `hear` or
// `giveBack` after it. Each changes a copy of the stored state, so every store gives the same answers.

import { type Advice, MOST_LIMITS } from './advice.js'
import { isHeldToPace, type LearnedRate, nextAfter, pauseOf, throttle } from './learned-rate.js'
import { covers, including, type Routes } from './routes.js'
import { correct, isAwaitingProbe, type StatedLimit, spend, waitFor } from './stated-limit.js'

/** The stored format. One that an older release could misread takes a new name. */
export const STATE_KIND = 'provider-v1'

type Amounts = Record<StatedLimit['unit'], number>

export interface ProviderState {
  /** When the counts began. It tells a call that was counted in a state since lost. */
  startedAt: number
  sent: Amounts
  /** The part of `sent` that never went out. */
  givenBack: Amounts
  /** Sent and not answered, as of `updatedAt`. It fades quickly, since it stands for calls still on their way there. */
  inTransit: Amounts
  updatedAt: number
  /** The number of the newest call whose response stated limits. */
  newestHeard: number
  pausedUntil: number
  pausedRoutes?: Routes
  /** The share of recent calls that got a 429, as a moving average. */
  throttledShare?: number | undefined
  limits: StatedLimit[]
  learned?: LearnedRate | undefined
}

export interface Call {
  cost?: number | undefined
  /** Undefined if the call is under every limit of its key. It is no `route`, which a refusal would show. */
  routeDigest?: string | undefined
  /** An earlier try of this call got a 429, so another says little about our rate. */
  wasThrottled?: boolean | undefined
}

/** Leave for one call to go, with the state as it left it. */
export interface Turn extends Pick<Call, 'wasThrottled'> {
  route: string | undefined
  cost: Amounts
  wasPaced: boolean
  after: ProviderState
}

export interface Wait {
  waitMs: number
  cause: 'provider_pause' | 'provider_limit' | 'learned_rate'
  /** An answer that is on its way should end the wait sooner. */
  mayEndEarly?: boolean
}

export type Rules = { learn: boolean; maxPauseMs: number }

const TRANSIT_MS = 100
/** How long a state outlasts its last call, pause and reset. */
const KEPT_MS = 600_000
/** Unexplained 429s are about our rate from this share of about so many calls: five in a row are, one in 50 is not. */
const TELLING = { share: 0.12, calls: 32 }
const NONE: Amounts = { requests: 0, cost: 0 }

function plus(a: Amounts, b: Amounts, times = 1): Amounts {
  const sum = (unit: keyof Amounts): number => Math.max(0, a[unit] + times * b[unit])
  return { requests: sum('requests'), cost: sum('cost') }
}

const shareInTransit = (ageMs: number): number => Math.exp(-Math.max(0, ageMs) / TRANSIT_MS)

/** A copy of the state, brought up to now. The steps replace its members, and never change one. */
export function asOf(stored: ProviderState | undefined, now: number): ProviderState {
  const inTransit = stored ? plus(NONE, stored.inTransit, shareInTransit(now - stored.updatedAt)) : NONE
  const unknown = { startedAt: now, sent: NONE, givenBack: NONE, newestHeard: 0, pausedUntil: 0, limits: [] }
  return { ...(stored ?? unknown), inTransit, updatedAt: now }
}

export function expiryOf({ updatedAt, pausedUntil, limits }: ProviderState): number {
  return Math.max(updatedAt, pausedUntil, ...limits.map(({ resetAt }) => resetAt)) + KEPT_MS
}

/** Counts a call if it may go now, and otherwise changes nothing. */
export function take(state: ProviderState, call: Call, maxWaitMs: number): Turn | Wait {
  const { cost: units = 1, routeDigest: route, wasThrottled } = call
  const { updatedAt: now, limits, learned } = state
  // A call that costs more than a whole limit is for the provider to judge, and must hold up nobody meanwhile.
  const isOversize = limits.some(({ unit, limit = Infinity }) => unit === 'cost' && units > limit)
  const cost = { requests: 1, cost: isOversize ? 1 : units }
  // A route that is not known to be under a limit or a pause waits for a short one, and passes a long one.
  const within = (routes: Routes, ms: number): number => (ms <= maxWaitMs || covers(routes, route) ? ms : 0)
  const waits: Wait[] = [
    { cause: 'provider_pause', waitMs: within(state.pausedRoutes, state.pausedUntil - now) },
    { cause: 'learned_rate', waitMs: learned ? learned.nextAt - now : 0 },
    ...limits.map((stated) => ({
      cause: 'provider_limit' as const,
      waitMs: within(stated.routes, waitFor(stated, cost[stated.unit], now)),
      mayEndEarly: isAwaitingProbe(stated, now),
    })),
  ]
  const wait = waits.reduce((longest, each) => (each.waitMs > longest.waitMs ? each : longest))
  if (wait.waitMs > 0) return wait

  state.sent = plus(state.sent, cost)
  state.inTransit = plus(state.inTransit, cost)
  state.limits = limits.flatMap((stated) =>
    covers(stated.routes, route) ? (spend(stated, cost[stated.unit], now) ?? []) : stated,
  )
  state.learned = learned && { ...learned, nextAt: nextAfter(learned, state.sent.requests, now) }
  const wasPaced = learned !== undefined && isHeldToPace(learned, state.sent.requests, now)
  return { route, wasThrottled, cost, wasPaced, after: state }
}

function endTransit(state: ProviderState, { cost, after }: Turn): void {
  state.inTransit = plus(state.inTransit, cost, -shareInTransit(state.updatedAt - after.updatedAt))
}

/** Undoes `take` for a call that never went out, as when a breaker further in is open. */
export function giveBack(state: ProviderState, turn: Turn): void {
  const { cost, route, after } = turn
  if (state.startedAt !== after.startedAt) return
  endTransit(state, turn)
  state.givenBack = plus(state.givenBack, cost)
  if (state.learned && state.sent.requests === after.sent.requests)
    state.learned = { ...state.learned, nextAt: state.updatedAt }
  // A later call's report has replaced the count that this call was in.
  if (state.newestHeard > after.sent.requests) return
  state.limits = state.limits.map((stated) => {
    const probedAt = stated.probedAt === after.updatedAt ? undefined : stated.probedAt
    return covers(stated.routes, route)
      ? { ...stated, left: stated.left + cost[stated.unit], probedAt }
      : stated
  })
}

function hearLimits(state: ProviderState, { cost, route, after }: Turn, advice: Advice): void {
  const { reports, succeeded } = advice
  // Answers come back in any order, and the newest call's is the one to believe.
  if (after.sent.requests < state.newestHeard) return
  if (reports.length > 0) state.newestHeard = after.sent.requests
  const sentSince = plus(plus(state.sent, after.givenBack), plus(after.sent, state.givenBack), -1)
  const corrected = reports.map((report) => {
    const { name, unit, remaining } = report
    const reported = remaining - sentSince[unit]
    // This call may have overtaken those that left just before it, and been overtaken by those just after. So our own
    // count stands while the report allows it.
    const mayLead = Math.round(after.inTransit[unit] - cost[unit])
    const most = Math.min(remaining, reported + mayLead + Math.round(state.inTransit[unit]))
    const reconcile = (own = Infinity): number => (own > most ? reported : Math.max(own, reported - mayLead))
    const old = state.limits.find((stated) => stated.name === name)
    return correct(old, report, { route, sentAt: after.updatedAt, reconcile }, state.updatedAt)
  })
  const others = state.limits.filter(({ name, probedAt = Infinity, routes }) => {
    // A limit that a probe's success does not mention has been lifted.
    const isLifted = succeeded && after.updatedAt >= probedAt && covers(routes, route)
    return !isLifted && !reports.some((report) => report.name === name)
  })
  state.limits = [...corrected, ...others].slice(0, MOST_LIMITS)
}

/** Takes in what the response to a call said. */
export function hear(state: ProviderState, turn: Turn, advice: Advice, rules: Rules): void {
  const { startedAt, sent, givenBack, updatedAt: now } = state
  const after = turn.after.startedAt === startedAt ? turn.after : { ...turn.after, sent, givenBack }
  endTransit(state, turn)
  hearLimits(state, { ...turn, after }, advice)

  const isUnexplained = advice.throttled === 'perhaps'
  // A provider whose very first answer is a 429 is believed.
  let share = state.throttledShare ?? (advice.throttled === 'no' ? 0 : TELLING.share)
  if (!(isUnexplained && turn.wasThrottled))
    share += (Number(advice.throttled !== 'no') - share) / TELLING.calls
  state.throttledShare = share
  if (isUnexplained && !turn.wasPaced && (turn.wasThrottled || share <= TELLING.share)) return

  let { pauseMs } = advice
  if (advice.throttled !== 'no') {
    const event = throttle(state.learned, after.sent.requests, sent.requests, pauseMs, now)
    // Where limits are stated, 429s that keep coming mean that somebody else draws on them too.
    if (rules.learn) state.learned = event
    pauseMs ||= Math.min(rules.maxPauseMs, event.at + pauseOf(event) - now)
  }
  if (pauseMs <= 0) return
  const route = advice.pausesAll ? undefined : turn.route
  state.pausedRoutes = including(state.pausedUntil > now ? state.pausedRoutes : [], route)
  state.pausedUntil = Math.max(state.pausedUntil, now + pauseMs)
}
