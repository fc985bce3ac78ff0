// A caller's key as a shared store keeps it: `v2.` and its `hashKey`, so the text never leaves the process.

import { hashKey, LONGEST_KEY, storedKey } from '../core/keys.js'
import { IdleCache } from './idle-cache.js'

export const MARK = 'v2.'

/** Matching every digit would cost a twentieth of a decision. */
const MARKED = /^v2\.[\da-f]{8}/
const LONE_SURROGATE = /\p{Surrogate}/u

/** A key that was cut from a header would keep the whole header alive. */
const copyOf = (key: string): string => key.split('').join('')

/** Hashing a key costs more than all the rest of a decision. Where timers run, an idle key's text is gone in 10 s. */
const remembered = new IdleCache<string>(5000, (digest) => digest.length, copyOf)

export function digestOf(gate: string, key: string | undefined = ''): string {
  const known = remembered.get(key)
  if (known) return known
  if (typeof key !== 'string') storedKey(gate, key)
  // UTF-8 turns all lone surrogates into one character. JSON tells them apart, and reversing keeps the result apart
  // from that of a key which is that JSON.
  const hash = LONE_SURROGATE.test(key) ? [...hashKey(JSON.stringify(key))].reverse().join('') : hashKey(key)
  const digest = MARK + hash
  if (key.length <= LONGEST_KEY) remembered.set(key, digest)
  return digest
}

export function newLeaseId(): string {
  return MARK + crypto.randomUUID().replaceAll('-', '')
}

/** Whether this is a digest or a lease's id, and not text that an older release stored. */
export function isMarked(key: string): boolean {
  return (key.length === MARK.length + 64 || key.length === MARK.length + 32) && MARKED.test(key)
}
