// The rate of a provider that says nothing but 429. It is TCP's congestion control on calls.
//
// The 429s of calls that were in flight together are one event. At each event the provider's budget is empty, so
// the calls accepted between two events, over the time between them, are its rate. One event alone teaches
// nothing and only pauses. From the second on, calls are paced: the pace doubles until the next event (slow
// start), and after that it stays near the measured rate for some seconds and then climbs, as CUBIC does.
//
// `Retry-After: 1` may be a few milliseconds rounded up, and then each event wastes a second of the allowance. So the
// last pace that such a provider accepted is held for a while. If its limit falls, the pace does not follow step by
// step: calls go in a burst until the next event, which counts a second's allowance exactly.

export interface LearnedRate {
  /** When the latest event began, and how many calls had been sent by then. */
  at: number
  sent: number
  /** How many calls were accepted from `from` until `at`. It falls as late 429s come in. */
  accepted: number
  from: number
  /** The pause if that is none. */
  backoffMs: number
  /** The pause that the provider asked for, or 0. */
  askedMs: number
  /** Calls a millisecond. The rate is from `least` to `pace`, which met the event. Above `near` it is the limit. */
  before?: { pace: number; rate: number; slowStart: boolean; least?: number; near?: number } | undefined
  /** The rate that was too fast, during the burst that follows. */
  tooFast?: number | undefined
  /** When the next call is due. */
  nextAt: number
}

const FIRST_PAUSE_MS = 100
/** The longest wait that is our own guess: a pause with no `Retry-After`, or the gap between paced calls. */
const LONGEST_GUESS_MS = 10_000
/** Events further apart than this have nothing to do with each other, unless calls were being paced. */
const RELATED_MS = 120_000
/** A pace that has grown this many times with no 429 is no longer needed. */
const OUTGROWN = 64
/** The pace makes up this much time lost to late timers and to the store. */
const CATCH_UP_MS = 50
/** The shortest pause that can be asked for in whole seconds. */
const ROUNDED_MS = 1000
/** How long such a provider takes to answer too fast a pace with a 429: as a rule, and at most. */
const LAG_MS = 1300
const AT_ONCE_MS = 1600
/** How much of its rate is used, and for how long, before the pace climbs. */
const HOLD = { share: 0.95, ms: 20_000 }
const BURST_TIMES = 4

/** How long the latest event pauses every caller. It doubles while nothing is accepted. */
export function pauseOf({ accepted, backoffMs, askedMs }: LearnedRate): number {
  return askedMs || (accepted > 0 ? FIRST_PAUSE_MS : backoffMs)
}

function isSlowStart({ before, accepted }: LearnedRate): boolean {
  return !before || (accepted <= 0 && before.slowStart)
}

function rateOf({ accepted, at, from, before }: LearnedRate): number | undefined {
  if (accepted <= 0) return before?.rate
  return Math.min(before?.pace ?? Infinity, Math.max(accepted / Math.max(1, at - from), before?.least ?? 0))
}

/** Calls a millisecond, or nothing if calls need no pacing. */
function paceOf(learned: LearnedRate, sent: number, now: number): number | undefined {
  const rate = rateOf(learned)
  if (rate === undefined) return learned.tooFast && BURST_TIMES * learned.tooFast
  const isNear = !isSlowStart(learned) && rate > (learned.before?.near ?? 0)
  const holds = isNear && learned.askedMs === ROUNDED_MS
  const seconds = Math.max(0, now - learned.at - pauseOf(learned) - (holds ? HOLD.ms : 0)) / 1000
  // A step is a second, or longer when calls are few, so that a slow provider also refuses only a small share.
  const steps = Math.max(Math.min(seconds, (sent - learned.sent) / 20), seconds / 20)
  // A rate that is only a lower bound, or has been held, is left behind sooner.
  const climb = (isNear && !holds ? 0.015 : 0.07) * steps + 0.0005 * steps ** 3
  const growth = isSlowStart(learned) ? 2 ** steps : (holds ? HOLD.share : 0.98) + climb
  return growth > OUTGROWN ? undefined : rate * growth
}

/** What a 429 at this pace says of the rate. An average is too low if the budget was ever full, hence `least`. */
function boundsOf(old: LearnedRate, pace: number, sent: number, isRounded: boolean, now: number) {
  const rate = rateOf(old) ?? old.tooFast ?? pace
  const slowStart = isSlowStart(old) && !old.tooFast
  const between = (least: number, near: number, pace: number) => ({ least, near, pace, rate, slowStart })
  if (old.tooFast) return between(0.4 * rate, 0.4 * rate, rate)
  if (!isRounded || old.accepted <= 0) return between(pace * (slowStart ? 0.6 : 0.8), 0.85 * pace, pace)
  if (slowStart && cameAtOnce(old, now)) return between(rate, 0, rate)
  return between(Math.max(paceOf(old, sent, now - LAG_MS) ?? 0, 0.4 * pace), 0.75 * pace, pace)
}

const cameAtOnce = (old: LearnedRate, now: number): boolean => now - old.at - pauseOf(old) <= AT_ONCE_MS

/** Hears a 429 for the call with this number. `sent` is how many calls have gone out. */
export function throttle(
  old: LearnedRate | undefined,
  call: number,
  sent: number,
  askedMs: number,
  now: number,
): LearnedRate {
  if (old && call <= old.sent) return { ...old, accepted: old.accepted - 1 }
  const first = { at: now, sent, askedMs, nextAt: now, accepted: 0, from: now, backoffMs: FIRST_PAUSE_MS }
  const pace = old && paceOf(old, sent, now)
  if (!old || (!pace && now - old.at > RELATED_MS)) return first
  const isRounded = askedMs === ROUNDED_MS
  // Two events with no climb before either mean that the limit has fallen.
  const hadNotClimbed = old.before && old.before.pace <= old.before.rate && old.accepted > 0
  if (isRounded && hadNotClimbed && cameAtOnce(old, now)) return { ...first, tooFast: rateOf(old) }
  const from = old.accepted > 0 ? old.at : old.from
  // A burst takes a second's allowance in a part of that second, which is no time that earned it.
  const wasBurst = isRounded && (!pace || old.tooFast)
  return {
    ...first,
    accepted: sent - old.sent - 1,
    from: wasBurst ? Math.min(now - ROUNDED_MS, from + ROUNDED_MS / 2) : from,
    backoffMs: Math.min(LONGEST_GUESS_MS, 2 * pauseOf(old)),
    before: pace ? boundsOf(old, pace, sent, isRounded, now) : undefined,
  }
}

/** When the call after this one, which is going out, is due. */
export function nextAfter(learned: LearnedRate, sent: number, now: number): number {
  const pace = paceOf(learned, sent, now)
  return pace ? Math.max(learned.nextAt, now - CATCH_UP_MS) + Math.min(LONGEST_GUESS_MS, 1 / pace) : now
}

/** Whether the pace, and not the demand, sets the time of a call that goes out now. */
export function isHeldToPace(learned: LearnedRate, sent: number, now: number): boolean {
  return learned.nextAt > now - CATCH_UP_MS && paceOf(learned, sent, now) !== undefined
}
