// Circuits, budgets and limits must outlast a request, and yet `protectFetch()` is often written in a handler, where
// an SDK gets its API key. So the same options give the same layers.
//
// When it breaks: an option that is a new function each time, such as an arrow in the handler, cannot be told from
// another one. When that keeps happening for one account, each new one's first call throws.

import { systemClock } from '../admission/core/clock.js'
import { accountOf } from './credentials.js'
import { recent } from './recent.js'
import type { Layer } from './service.js'

/** More than tests with a mock for each will make. */
const MOST_REMADE = { count: 50, withinMs: 60_000 }

const made = new Map<string, unknown>()
const ids = new WeakMap<object, number>()
let lastId = 0
/** When each new one met its first call, by its options that are no objects and by that call's account. */
const firstCalls = new Map<string, number[]>()

function failingIfRemade(settings: string): Layer<Request, Response> {
  let isNew = true
  return (inner) => async (request, signal) => {
    if (!isNew) return inner(request, signal)
    isNew = false
    const times = recent(firstCalls, `${settings} ${accountOf(request)}`, () => [])
    const now = systemClock.now()
    if (times.push(now) <= MOST_REMADE.count || now - Number(times.shift()) >= MOST_REMADE.withinMs)
      return inner(request, signal)
    const fix = 'Make it, or the functions in its options, once, outside the handler.'
    const error = new Error(`protectFetch is being made anew for each request, so it limits nothing. ${fix}`)
    // An SDK's retry would hide it.
    console.error(error)
    throw error
  }
}

/** `make` is given the layer that throws. */
export function madeOnce<T>(options: object, make: (failingIfRemade: Layer<Request, Response>) => T): T {
  // A test that replaces the global starts afresh.
  const given = Object.entries({ ...options, global: globalThis.fetch }).filter(([, value]) => value != null)
  const textOf = (ofObject: (value: object) => unknown): string =>
    JSON.stringify(given.map(([name, value]) => [name, Object(value) === value ? ofObject(value) : value]))
  const key = textOf((value) => ids.get(value) ?? ids.set(value, ++lastId).get(value))
  return recent(made, key, () => make(failingIfRemade(textOf(() => 0)))) as T
}
