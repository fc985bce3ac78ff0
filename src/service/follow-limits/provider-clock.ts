// The time by a provider's own clock, from which its resets count. `Date` has only whole seconds, but each one says
// that the provider's clock has reached at least that. The latest time that they prove is never ahead of the true one,
// so no call goes out before its reset, whatever our own clock says.

import type { Clock } from '../../admission/core/clock.js'
import { originOf } from '../http.js'
import { recent } from '../recent.js'
import { parseHttpDate } from '../retry-after.js'
import type { Service } from '../service.js'

/** How much slower the provider's clock may run than ours: 5 times what a poor quartz does. */
const DRIFT = 0.0005

export type Exchange = { response: Response; serverNowMs: number }

/** A layer that gives each response with its origin's time. */
export function providerClocks(clock: Clock) {
  const readings = new Map<string, { theirsMs: number; oursMs: number }>()
  return (inner: Service<Request, Response>): Service<Request, Exchange> =>
    async function timed(request, signal) {
      const sentMs = clock.now()
      const response = await inner(request, signal)
      const dateMs = parseHttpDate(response.headers.get('date') ?? '', clock.wall())
      if (dateMs === undefined) return { response, serverNowMs: clock.wall() }
      const oursMs = clock.now()
      const last = recent(readings, originOf(request), () => ({ theirsMs: dateMs, oursMs }))
      const provenMs = last.theirsMs + (oursMs - last.oursMs) * (1 - DRIFT)
      // More than the response allows means that the provider's clock has been set back.
      last.theirsMs = Math.min(Math.max(provenMs, dateMs), dateMs + 1000 + (oursMs - sentMs))
      last.oursMs = oursMs
      return { response, serverNowMs: last.theirsMs }
    }
}
