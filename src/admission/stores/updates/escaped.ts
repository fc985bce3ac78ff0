// Any text as ASCII with no braces or colons, so that no two texts give one key, and none can end the hash tag that
// places a key in a Redis Cluster.

const UNSAFE = /[^\w.@/-]/g

/** By UTF-16 code unit, since UTF-8 would turn every lone surrogate into the same character. */
export function escaped(text: string): string {
  if (text.search(UNSAFE) < 0) return text
  return text.replace(UNSAFE, (unit) => {
    const hex = unit.charCodeAt(0).toString(16).toUpperCase()
    return hex.length > 2 ? `%u${hex.padStart(4, '0')}` : `%${hex.padStart(2, '0')}`
  })
}

export function unescaped(text: string): string {
  return text.replace(/%u(\w{4})|%(\w{2})/g, (_, wide, narrow) =>
    String.fromCharCode(Number.parseInt(wide ?? narrow, 16)),
  )
}
