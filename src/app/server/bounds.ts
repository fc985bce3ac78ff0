// Every number that the demo is held to. An operator can move each one with SPILLWAY_<NAME>_<OPTION>.

import { fromEnv } from 'hono-spillway'
import { DEFAULT_TIMING } from '../table/state.js'
import { SESSION_COOKIE } from './session.js'

/** On Workers, how long a table or socket that nobody renews stays counted. */
const leaseMs = 300_000

export type Bounds = ReturnType<typeof readBounds>

/** For the demo's own numbers, of which `fromEnv` cannot know that 0 makes no sense. */
export function refuseZero(byVariable: Record<string, number>): void {
  for (const [variable, value] of Object.entries(byVariable)) {
    if (value === 0) throw new Error(`${variable} is 0; it must be above 0`)
  }
}

/** `threads` is how many odds the host can work out at once. */
export function readBounds(env: object, threads: number) {
  const session = { cookie: SESSION_COOKIE, limit: 240, windowMs: 60_000 }
  const { name, ...timing } = fromEnv(env, { name: 'game', ...DEFAULT_TIMING })
  refuseZero({
    SPILLWAY_GAME_ACTION_MS: timing.actionMs,
    SPILLWAY_GAME_GRACE_MS: timing.graceMs,
    SPILLWAY_GAME_IDLE_MS: timing.idleMs,
  })
  return {
    requests: fromEnv(env, {
      name: 'requests',
      deadlineMs: 10_000,
      maxInFlight: 1024,
      rateLimit: { name: 'address', limit: 600, windowMs: 60_000, session },
    }),
    messages: fromEnv(env, { name: 'messages', limit: 10, windowMs: 1000, burst: 20 }),
    odds: fromEnv(env, { name: 'odds', limit: 100, period: 'day' }),
    // These two maxima come from `npm run demo:ladder`; docs/demo.md has the run.
    tables: fromEnv(env, { name: 'tables', max: 1840, maxPerKey: 10, leaseMs }),
    sockets: fromEnv(env, { name: 'sockets', max: 11_040, maxPerKey: 20, leaseMs }),
    cpu: fromEnv(env, { name: 'cpu', max: threads, maxWaitMs: 500, maxQueue: 16 }),
    timing,
  }
}
