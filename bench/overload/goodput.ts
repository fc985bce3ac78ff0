// A goodput curve: one guard on one workload, at rising multiples of the bare server's capacity.

import { type LoadOptions, offerLoad, saturate } from '../../src/ladder/generator.js'
import { type Server, withNginx, withServer } from './launch.js'
import type { Guard } from './server.js'
import { EASY_LOAD, type Workload } from './workloads.js'

export interface Capacity {
  perSecond: number
  unloadedP99Ms: number
  /** The CPU that a bare 503 costs the server when it does nothing else. */
  refusalMs: number
}

export interface Point {
  /** Percent of capacity. */
  goodput: number
  p99Ms?: number | undefined
  /** Percent of the requests offered. Timeouts include broken connections and nginx's own errors. */
  refused: number
  timedOut: number
  cheapServed?: number | undefined
  failedProbes: number
  generatorBehind: boolean
}

const STEP_MS = 4500

type Target = Pick<LoadOptions, 'url' | 'connections' | 'requests'>

export const percent = (part: number, whole: number): number => (whole > 0 ? (100 * part) / whole : 0)

function against<T>(
  guard: Guard,
  workload: Workload,
  use: (target: Target, server: Server) => Promise<T>,
): Promise<T> {
  const requests = workload.paths.map((path) => ({ name: 'slow', path }))
  return withServer(guard, (server) => {
    if (workload.connections === 'nginx')
      return withNginx(server.url, (url) => use({ url, requests }, server))
    return use({ url: server.url, requests, connections: workload.connections }, server)
  })
}

/** The server's CPU for each request of a closed loop. */
export async function cpuPerRequest(server: Server, target: Target, durationMs: number) {
  const before = await server.order()
  const result = await saturate({ ...target, durationMs, skipShare: 0 })
  return { result, cpuMs: ((await server.order()).cpuMs - before.cpuMs) / result.offered }
}

/** Has V8 compile the HTTP path, on a route that teaches no guard anything about the workloads. */
export function warmUp(server: Server): Promise<unknown> {
  return saturate({ url: `${server.url}/hello`, durationMs: 800, concurrency: 16 })
}

export function measureCapacity(workload: Workload): Promise<Capacity> {
  return against('none', workload, async (target, server) => {
    const refusals = { ...target, requests: [{ path: '/control/refuse' }] }
    await cpuPerRequest(server, refusals, 400)
    const { cpuMs: refusalMs } = await cpuPerRequest(server, refusals, 400)
    const { goodputPerSecond: perSecond } = await saturate({ ...target, durationMs: 2250, concurrency: 64 })
    const unloaded = await offerLoad({
      ...target,
      durationMs: 750,
      ratePerSecond: perSecond / 5,
      skipShare: 0,
    })
    return { perSecond, refusalMs, unloadedP99Ms: unloaded.p99Ms ?? Number.NaN }
  })
}

/** The goodput left once the CPU has refused the surplus: (1 - L r/s) / (1 - r/s). */
export function ceiling(workload: Workload, { perSecond, refusalMs }: Capacity, load: number): number {
  const share = workload.cpuBound ? (refusalMs * perSecond) / 1000 : 0
  return 100 * Math.min(load, 1, (1 - load * share) / (1 - share))
}

/**
 * Steps one server through the loads, and hands over each point. A server that has let requests time out still
 * has a backlog, so the next step gets a new one. The easy load always meets a cold process.
 */
export async function climb(
  guard: Guard,
  workload: Workload,
  capacity: Capacity,
  loads: readonly number[],
  record: (load: number, point: Point) => void,
): Promise<void> {
  const left = [...loads]
  while (left.length > 0) {
    await against(guard, workload, async (target, server) => {
      if (left[0] !== EASY_LOAD) await warmUp(server)
      for (let load = left.shift(); load; load = left.shift()) {
        const point = await measurePoint(target, workload, capacity, load)
        record(load, point)
        if (point.timedOut > 1) return
      }
    })
  }
}

async function measurePoint(
  { requests = [], ...target }: Target,
  { cheapPerSlow = 0 }: Workload,
  { perSecond }: Capacity,
  load: number,
): Promise<Point> {
  const cheapClass = { name: 'cheap', path: '/cheap', weight: cheapPerSlow }
  const result = await offerLoad({
    ...target,
    requests: cheapPerSlow ? [...requests, cheapClass] : requests,
    ratePerSecond: load * perSecond * (1 + cheapPerSlow),
    durationMs: STEP_MS,
    // Below capacity the cold start counts too.
    skipShare: load === EASY_LOAD ? 0 : 1 / 3,
    health: true,
  })
  const { slow = result, cheap } = result.classes
  return {
    goodput: percent(slow.goodputPerSecond, perSecond),
    p99Ms: slow.p99Ms,
    refused: percent(result.refused, result.offered),
    timedOut: percent(result.timedOut + result.errors + result.other, result.offered),
    cheapServed: cheap && percent(cheap.ok, cheap.offered),
    failedProbes: (result.health?.offered ?? 0) - (result.health?.ok ?? 0),
    generatorBehind: result.generator.behind,
  }
}
