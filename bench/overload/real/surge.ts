// One surge on the real app: half of capacity, then five times it. Capacity is taken in the same process, from a
// second port that has no guard.

import { type LoadResult, offerLoad, type RequestClass, saturate } from '../../../src/ladder/generator.js'
import { percent } from '../goodput.js'
import { type Server, withServer } from '../launch.js'
import type { Guard, Settings } from '../server.js'
import { dependencies } from './dependencies.js'
import { type RealWorkload, worth } from './workloads.js'

export interface Surge {
  capacity: number
  /** The larger of the capacities before and after, over the smaller. */
  drift: number
  unloadedP99Ms: number
  /** Percent of capacity: in the first three seconds, afterwards, and in each bucket from the calm on. */
  first: number
  afterwards: number
  series: number[]
  /** Afterwards. */
  p99Ms?: number | undefined
  /** Requests, from the surge on. */
  timedOut: number
  failedProbes: number
  cause?: string | undefined
}

export const CALM_MS = 1500
export const ONSET_MS = 3000
export const SURGE_MS = 6000
export const BUCKET_MS = 500
const TIMEOUT_MS = 1000
const MOST_DRIFT = 1.15
const MOST_TRIES = 3

export async function withRealServer<T>(
  guard: Guard,
  settings: Settings,
  use: (server: Server) => Promise<T>,
): Promise<T> {
  const { postgres, provider } = await dependencies()
  return withServer(guard, use, { ...settings, real: { postgres, provider } })
}

export function saturateBare({ bareUrl }: Server, requests: RequestClass[], durationMs = 1500) {
  return saturate({ url: bareUrl, requests, durationMs, concurrency: 64 })
}

/** Half of `perSecond`, then `load` times it. The totals leave out the calm and the first three seconds. */
export function offerSurge(
  { url }: Server,
  requests: RequestClass[],
  perSecond: number,
  load: number,
): Promise<LoadResult> {
  return offerLoad({
    url,
    requests,
    ratePerSecond: (elapsedMs) => perSecond * (elapsedMs < CALM_MS ? 0.5 : load),
    durationMs: CALM_MS + SURGE_MS,
    skipShare: (CALM_MS + ONSET_MS) / (CALM_MS + SURGE_MS),
    timeoutMs: TIMEOUT_MS,
    bucketMs: BUCKET_MS,
    health: true,
  })
}

/** Goodput a second, with each request counted at its worth. */
const work = ({ classes }: Pick<LoadResult, 'classes'>): number =>
  Object.entries(classes).reduce((sum, [path, each]) => sum + worth(path) * each.goodputPerSecond, 0)

async function surgeOnce(server: Server, { requests, cpuBound }: RealWorkload): Promise<Surge> {
  // Has V8 compile the handlers, and the pools connect.
  await saturateBare(server, requests, cpuBound ? 2000 : 600)
  const before = await saturateBare(server, requests)
  const result = await offerSurge(server, requests, before.goodputPerSecond, 5)
  // A server that still has a backlog cannot be measured again.
  const after = cpuBound && result.timedOut === 0 ? await saturateBare(server, requests, 1000) : before
  const capacity = (work(before) + work(after)) / 2
  const [calm, surge] = [
    result.series.slice(0, CALM_MS / BUCKET_MS),
    result.series.slice(CALM_MS / BUCKET_MS),
  ]
  const onset = surge.slice(0, ONSET_MS / BUCKET_MS)
  const causes = Object.entries((await server.order()).causes).sort(([, a], [, b]) => b - a)
  return {
    capacity: before.goodputPerSecond,
    drift: Math.max(work(before) / work(after), work(after) / work(before)),
    unloadedP99Ms: calm.at(-1)?.p99Ms ?? Number.NaN,
    first: percent(onset.reduce((sum, bucket) => sum + work(bucket), 0) / onset.length, capacity),
    afterwards: percent(work(result), capacity),
    series: result.series.map((bucket) => percent(work(bucket), capacity)),
    p99Ms: result.p99Ms,
    timedOut: surge.reduce((sum, { timedOut, errors }) => sum + timedOut + errors, 0),
    failedProbes: (result.health?.offered ?? 0) - (result.health?.ok ?? 0),
    cause: causes[0]?.[0],
  }
}

/** A share of capacity says little if that has moved meanwhile. Such a run is taken again, and the steadiest counts. */
export async function measureSurge(
  guard: Guard,
  workload: RealWorkload,
  settings: Settings = {},
): Promise<Surge> {
  const tries: Surge[] = []
  while (tries.length < MOST_TRIES && tries.every(({ drift }) => drift > MOST_DRIFT))
    tries.push(await withRealServer(guard, settings, (server) => surgeOnce(server, workload)))
  return tries.reduce((a, b) => (b.drift < a.drift ? b : a))
}
