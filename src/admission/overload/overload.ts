// The load shedder that needs no numbers. It admits everything until work queues up, on the event loop or
// behind a route's dependency; then it keeps the bottleneck busy and refuses the rest quickly.
//
//   event-loop.ts   when the loop can take more work, and when it must read its sockets first
//   route-limit.ts  how many requests a route may have running (evidence: queueing.ts; baseline: probe.ts)
//   line.ts         whether those who wait are a burst to be served or a surplus to be refused
//   lane.ts         one route's lines, ranked by priority and by fair share (shares.ts)
//   scheduler.ts    who starts next
//
// On Workers it admits everything: an isolate's clock stands still while it computes, and the platform
// answers load with more isolates.

import { type Clock, systemClock } from '../clock.js'
import { HeldPermit } from '../entry.js'
import type { Gate } from '../gate.js'
import { checker } from '../options.js'
import { Tally } from '../tally.js'
import { Scheduler } from './scheduler.js'

export interface OverloadOptions {
  /** Names the gate in refusals and metrics. `'overload'` by default. */
  name?: string | undefined
  clock?: Clock | undefined
}

/**
 * Refuses with `server_busy` whatever the server cannot finish in good time. `protect()` has one inside.
 * It reads a ticket's `route`, `priority`, `key` and `signal`.
 *
 * @example
 * app.use('/api/*', admit(overload()))
 */
export function overload(options: OverloadOptions = {}): Gate {
  const { see: _, ...gate } = watchfulOverload(options)
  return gate
}

/** The gate as `protect()` holds it, which knows more about connections than a ticket can say. */
export interface WatchfulGate extends Gate {
  /** To be told of every request, even one that never comes to the gate. */
  see(firstOnConnection: boolean): void
}

export function watchfulOverload(options: OverloadOptions): WatchfulGate {
  const check = checker('overload')
  check.known(options, ['name', 'clock'])
  const name = check.name(options.name ?? 'overload')
  const tally = new Tally(name)
  const onWorkers = globalThis.navigator?.userAgent === 'Cloudflare-Workers'
  const door = onWorkers ? openDoor(tally) : new Scheduler(options.clock ?? systemClock, tally)
  return {
    name,
    perKey: false,
    enter: (ticket) => door.enter(ticket),
    see: (first) => door.see(first),
    stats: () => tally.stats(),
  }
}

function openDoor(tally: Tally): Pick<WatchfulGate, 'enter' | 'see'> {
  return {
    see() {},
    enter() {
      tally.hold()
      return new HeldPermit(() => tally.leave())
    },
  }
}
