// Where windows begin and end: at multiples of their length since the epoch, or at a calendar's edges.

import { type Policy, US_PER_MS } from './algorithm.js'

export function windowAround(policy: Policy, now: number): readonly [start: number, end: number] {
  let origin = 0
  let length = policy.windowMs * US_PER_MS
  const edges = policy.edgesMs
  if (edges) {
    // The last period that has begun. A clock beyond the edges repeats the nearest period's length.
    let index = edges.length - 2
    while (index > 0 && now < (edges[index] as number) * US_PER_MS) index--
    origin = (edges[index] as number) * US_PER_MS
    length = (edges[index + 1] as number) * US_PER_MS - origin
  }
  const start = origin + Math.floor((now - origin) / length) * length
  return [start, start + length]
}
