// The grants of one key that have an expiry of their own, soonest first. Every function returns a new list.

import { plus } from '../../algorithms/algorithm.js'

export type Credit = readonly [expiresAtMs: number, units: number]

/** Stands for no expiry, since JSON has no Infinity. It is the last instant that a `Date` holds. */
export const NEVER = 8.64e15

/** Bounds what a call reads and writes, however many grants there are. */
const MOST_EXPIRIES = 48

export const NO_CREDITS: readonly Credit[] = []

export function totalOf(credits: readonly Credit[]): number {
  return credits.reduce((sum, [, units]) => plus(sum, units), 0)
}

/** The first `units` of the list, or all of it if it has fewer, and the rest. */
export function split(credits: readonly Credit[], units: number): [first: Credit[], rest: Credit[]] {
  const [first, rest]: [Credit[], Credit[]] = [[], []]
  let wanted = units
  for (const [expiresAtMs, size] of credits) {
    const taken = Math.min(size, wanted)
    wanted = plus(wanted, -taken)
    if (taken > 0) first.push([expiresAtMs, taken])
    if (taken < size) rest.push([expiresAtMs, plus(size, -taken)])
  }
  return [first, rest]
}

/** Both lists as one. With too many expiries, the credits that gain least by it last until the next one. */
export function merge(some: readonly Credit[], others: readonly Credit[]): Credit[] {
  const byExpiry = new Map(some)
  for (const [expiresAtMs, units] of others)
    byExpiry.set(expiresAtMs, plus(byExpiry.get(expiresAtMs) ?? 0, units))
  const credits: Credit[] = [...byExpiry].sort(([a], [b]) => a - b)
  while (credits.length > MOST_EXPIRIES) {
    const gains = credits.map(
      ([expiresAtMs, units], i) => units * ((credits[i + 1]?.[0] ?? Infinity) - expiresAtMs),
    )
    const index = gains.indexOf(Math.min(...gains))
    const pair = credits.slice(index, index + 2) as [Credit, Credit]
    credits.splice(index, 2, [pair[1][0], totalOf(pair)])
  }
  return credits
}
