import { setImmediate as settle } from 'node:timers/promises'
import { manualClock } from 'hono-spillway/testing'

/** A manual clock on which code can take time, and the event loop turns only when told to. */
export function steppedClock() {
  const manual = manualClock()
  const immediates = []
  let computedMs = 0
  return {
    now: () => manual.now() + computedMs,
    wall: manual.wall,
    after(ms, callback) {
      if (ms > 0) return manual.after(ms, callback)
      immediates.push(callback)
      return () => {}
    },
    advance: manual.advance,
    compute(ms) {
      computedMs += ms
    },
    async turn(times = 1) {
      for (let count = 0; count < times; count++) {
        for (const callback of immediates.splice(0)) callback()
        await settle()
      }
    },
  }
}
