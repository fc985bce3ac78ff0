// A driver's values, as several plans change them in turn. Each value is parsed and written once, however many
// plans use it. It is stored as the JSON `[expiresAtMs or null, value]`, so it ends on time even in a
// database that deletes late or never.

import { StoreError, type Write } from '../driver.js'
import type { Plan } from './plan.js'

export type Changed = Omit<ReturnType<Plan['change']>, 'writes'>

/** The last instant that a `Date` holds. */
const LATEST_MS = 8.64e15

const UNREADABLE = Symbol()

export function parse(text: string | null | undefined, nowMs: number): unknown {
  if (text === undefined || text === null) return undefined
  try {
    const stored = JSON.parse(text)
    if (Array.isArray(stored) && stored.length === 2)
      return (stored[0] ?? Infinity) > nowMs ? stored[1] : undefined
  } catch {}
  return UNREADABLE
}

function isDeletion({ value, expiresAtMs = Infinity }: Write<unknown>, nowMs: number): boolean {
  return value === null || expiresAtMs <= nowMs
}

export function serialize(write: Write<unknown>, nowMs: number): Write<string> {
  if (isDeletion(write, nowMs)) return { value: null }
  const { value, expiresAtMs = Infinity } = write
  if (expiresAtMs > LATEST_MS) return { value: JSON.stringify([null, value]) }
  return { value: JSON.stringify([expiresAtMs, value]), expiresAtMs: Math.ceil(expiresAtMs) }
}

/** Numbers the plans' different keys. */
export function placesOf(plans: readonly Plan[]): Map<string, number> {
  const places = new Map<string, number>()
  for (const { keys } of plans) for (const key of keys) if (!places.has(key)) places.set(key, places.size)
  return places
}

export class Draft {
  readonly writes: (Write<unknown> | undefined)[] = []

  /** It changes `values`. */
  constructor(
    readonly places: Map<string, number>,
    readonly values: unknown[],
    readonly nowMs: number,
  ) {}

  run({ keys, change, overwrites }: Plan): Changed {
    const { values, nowMs } = this
    const places = keys.map((key) => this.places.get(key) as number)
    const given = places.map((place) => {
      if (values[place] !== UNREADABLE) return values[place]
      if (overwrites) return null
      throw new StoreError('a key holds a value that this store did not write', 'key')
    })
    const changed = change(given, nowMs)
    changed.writes.forEach((write, index) => {
      if (write?.value === undefined) return
      this.writes[places[index] as number] = write
      values[places[index] as number] = isDeletion(write, nowMs) ? undefined : write.value
    })
    return changed
  }
}
