// A Map as a cache of the 1,000 keys that were used last.

const MOST_KEYS = 1000

/** The key's value, which is made if there is none. */
export function recent<Key, Value>(cache: Map<Key, Value>, key: Key, make: () => Value): Value {
  const value = cache.get(key) ?? make()
  cache.delete(key)
  cache.set(key, value)
  if (cache.size > MOST_KEYS) cache.delete(cache.keys().next().value as Key)
  return value
}
