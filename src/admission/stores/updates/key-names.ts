// The keys that a driver sees: `v2:{NAME:DIGEST}:KIND`, in at most 250 characters, which any common database takes.
// All the values of one caller at one gate have the same hash tag.

import { hashKey } from '../../core/keys.js'
import { isMarked, MARK } from '../digest.js'
import { oldName, oldPrefix } from '../migration/old-names.js'
import { escaped } from './escaped.js'

const LONGEST_NAME = 100
const LONGEST_KIND = 70

function part(text: string, longest: number): string {
  const safe = escaped(text)
  return safe.length > longest ? `#${hashKey(safe)}` : safe
}

function prefixOf(name: string, digest: string): string {
  return `v2:{${part(name, LONGEST_NAME)}:${digest.slice(MARK.length)}}`
}

/** How the keys of a gate's caller or, without a key, of the gate itself begin. */
export function keyPrefix(name: string, key?: string): string {
  return key && isMarked(key) ? prefixOf(name, key) : oldPrefix(name, key)
}

export function keyName(name: string, key: string | undefined, kind: string): string {
  return key && isMarked(key)
    ? `${prefixOf(name, key)}:${part(kind, LONGEST_KIND)}`
    : oldName(name, key, kind)
}

export const hashTagOf = (key: string): string => key.slice(0, key.indexOf('}') + 1)
