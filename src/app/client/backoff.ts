/** How long to wait before trying again. It is random, so that a crowd dropped together does not return together. */

const BASE_MS = 1000
const CAP_MS = 15_000

/** `failures` counts those before this one. The wait is never less than the server asked for. */
export function backoffMs(failures: number, retryAfterMs = 0, random: () => number = Math.random): number {
  const ceilingMs = Math.min(CAP_MS, BASE_MS * 2 ** failures)
  return Math.max(retryAfterMs, ceilingMs / 2) + (random() * ceilingMs) / 2
}
