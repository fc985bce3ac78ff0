// What a write must do to a key that replicas of 0.1 or 0.2 may be using too.

/** Those replicas would take a claim in front of its value for a bad key. */
export const isOlderKey = (key: string): boolean => key.startsWith('v1:')

const LOCK_CLASS = 0x5370696c

/** FNV-1a. */
function lockOf(key: string): number {
  let hash = 0x811c9dc5 | 0
  for (let index = 0; index < key.length; index++) hash = Math.imul(hash ^ key.charCodeAt(index), 0x01000193)
  return hash
}

/**
 * On Postgres, 0.2 reads under an advisory lock and then writes without comparing. So these statements come first:
 * they take its locks, in its order, and answer with no rows. For other keys there are none.
 */
export function olderLocksSql(keys: readonly string[]): string[] {
  if (!keys.some(isOlderKey)) return []
  const locks = Int32Array.from(keys.filter(isOlderKey), lockOf).sort()
  return [
    `SELECT FROM unnest('{${locks.join()}}'::int[]) AS id HAVING count(pg_advisory_xact_lock(${LOCK_CLASS}, id)) = 0`,
  ]
}
