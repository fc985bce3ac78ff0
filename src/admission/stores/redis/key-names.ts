// The names of keys, after the prefix. Callers' text is escaped to ASCII with no braces or colons, so no two
// budgets share a key, and nothing a caller sends can end the hash tag that places a key in a cluster.

import type { Account, Lease } from '../store.js'

/** A format that an older release could misread takes a new version. */
const VERSION = 'v1'

const UNSAFE = /[^\w.@/-]/g

/** By UTF-16 code unit, since UTF-8 would turn every lone surrogate into the same character. */
function escaped(text: string): string {
  if (text.search(UNSAFE) < 0) return text
  return text.replace(UNSAFE, (unit) => {
    const hex = unit.charCodeAt(0).toString(16).toUpperCase()
    return hex.length > 2 ? `%u${hex.padStart(4, '0')}` : `%${hex.padStart(2, '0')}`
  })
}

/** How the keys of a caller's budget or, without a key, of a pool begin. */
export function stem(name: string, key?: string): string {
  return key === undefined ? `${VERSION}:{${escaped(name)}}` : `${VERSION}:{${escaped(name)}:${escaped(key)}}`
}

export function budgetKey({ policy, key }: Account): string {
  return `${stem(policy.name, key)}:${policy.algorithm}`
}

export function poolKey(name: string): string {
  return `${stem(name)}:leases`
}

export function leaseMember({ cost, id, key }: Lease): string {
  return `${cost}:${escaped(id)}${key === undefined ? '' : `:${escaped(key)}`}`
}

export function stemOf(key: string): string {
  return key.slice(0, key.lastIndexOf(':'))
}

/** In a cluster a batch's record shares the stem of its keys, and so their slot. */
export function recordKey(lane: string, besideStem: string | undefined): string {
  return `${besideStem ?? VERSION}:reply:${lane}`
}
