// Sheds load once the event loop falls behind.

import { type Clock, systemClock } from '../clock.js'
import { HeldPermit } from '../entry.js'
import type { Gate } from '../gate.js'
import { checker } from '../options.js'
import { Tally } from '../tally.js'

export interface OverloadOptions {
  /** Names the gate in refusals and metrics. `'overload'` by default. */
  name?: string | undefined
  clock?: Clock | undefined
}

const LONGEST_TURN_MS = 1000

export function overload(options: OverloadOptions = {}): Gate {
  const check = checker('overload')
  check.known(options, ['name', 'clock'])
  const name = check.name(options.name ?? 'overload')
  const clock = options.clock ?? systemClock
  const tally = new Tally(name)
  let turnBegan: number | undefined
  return {
    name,
    perKey: false,
    enter(ticket) {
      const now = clock.now()
      if (turnBegan === undefined && globalThis.navigator?.userAgent !== 'Cloudflare-Workers') {
        turnBegan = now
        clock.after(0, () => {
          turnBegan = undefined
        })
      }
      if (now - (turnBegan ?? now) > LONGEST_TURN_MS) return tally.refuse(ticket, { reason: 'server_busy' })
      tally.hold()
      return new HeldPermit(() => tally.leave())
    },
    stats: () => tally.stats(),
  }
}
