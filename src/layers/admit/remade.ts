// A gate that is made anew for each request starts from nothing each time, and so limits nothing. One that is made
// on first use and kept, as for each tenant, looks the same at first, and must not be mistaken for it.

import type { Context } from 'hono'
import type { Gate } from '../../admission/core/gate.js'
import { locatorOf } from '../address/client-address.js'
import { routesOf } from '../runtime/matched-routes.js'

/** How many new layers in a row may meet the same caller under one name, among the last so many. */
const MOST_FOR_A_CALLER = 10
const REMEMBERED = 1000

/** By route: who the new layers have met, since a layer there was last used for a second time. */
const firstCallers = new WeakMap<object, { callers: string[]; by: WeakSet<Context> }>()

/** A gate that keeps its counts in a store may be remade at will, as it is on Workers. */
export function startsFromNothing(gate: Gate): boolean {
  const { admitted, refused = {}, keys, storeAvailable } = gate.stats?.() ?? {}
  return admitted === 0 && Object.keys(refused).length === 0 && !keys && storeAvailable === undefined
}

export function remade(owner: string, gate: Gate): Error {
  return new Error(
    `${owner}: "${gate.name}" is being made anew for each request, so it limits nothing. Make it once, outside ` +
      'the handler; limit and key may be functions of the request.',
  )
}

/** To be called for a layer's first request and for its second. Throws if layers keep being new. */
export function checkLayerIsKept(owner: string, c: Context, gate: Gate, key: unknown, isNew: boolean): void {
  const route = routesOf(c)[c.req.routeIndex]
  if (!route) return
  if (!isNew) return void firstCallers.delete(route)
  const seen = firstCallers.get(route) ?? { callers: [], by: new WeakSet() }
  // One request may meet several new layers that were combined into one middleware.
  if (seen.by.has(c) || !startsFromNothing(gate)) return
  const caller = `${gate.name}\n${key}\n${locatorOf(c)(c)}`
  const { callers } = seen
  if (callers.filter((each) => each === caller).length >= MOST_FOR_A_CALLER) throw remade(owner, gate)
  if (callers.push(caller) > REMEMBERED) callers.shift()
  seen.by.add(c)
  firstCallers.set(route, seen)
}
