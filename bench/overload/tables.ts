// The figures as Markdown, with each target met or missed.

import { markdownTable } from '../support/table.js'
import { type Capacity, ceiling, type Point } from './goodput.js'
import { pointName, type Results } from './results.js'
import { EASY_LOAD, GUARD_NAMES, WORKLOADS, type Workload } from './workloads.js'

const BEHIND = '†'

function goodputAndP99({ goodput, p99Ms, cheapServed, generatorBehind }: Point): string {
  const p99 = p99Ms === undefined ? '' : ` (${p99Ms.toFixed(0)})`
  const cheap = cheapServed === undefined ? '' : `, cheap ${Math.floor(cheapServed)}%`
  return `${goodput.toFixed(0)}${p99}${cheap}${generatorBehind ? BEHIND : ''}`
}

export function describePoint(point: Point): string {
  const lost = `${point.refused.toFixed(2)}% refused, ${point.timedOut.toFixed(2)}% timed out`
  return `${goodputAndP99(point)}, ${lost}, ${point.failedProbes} probes failed`
}

/** The targets that a point of protect() misses. */
function misses(workload: Workload, capacity: Capacity, load: number, point: Point): string[] {
  const target = workload.targets[load] ?? 0
  return Object.entries({
    goodput: point.goodput >= target,
    refusals: load !== EASY_LOAD || point.refused <= 0.1,
    p99: load === EASY_LOAD || (point.p99Ms ?? Infinity) <= capacity.unloadedP99Ms + 100,
    timeouts: point.timedOut <= 1,
    probes: point.failedProbes === 0,
    'cheap route': (point.cheapServed ?? 100) >= 99,
  }).flatMap(([name, met]) => (met ? [] : [name]))
}

function peersAt(load: number, { points }: Results): string[] {
  const names = Object.keys(WORKLOADS).filter((name) => points[pointName(name, 'protect', load)])
  const rows = Object.entries(GUARD_NAMES)
    .map(([guard, title]) => ({ title, found: names.map((name) => points[pointName(name, guard, load)]) }))
    .filter(({ found }) => found.some(Boolean))
    .map(({ title, found }) => [
      title,
      ...found.map((point) => (point ? goodputAndP99(point) : 'not run')),
      found.reduce((sum, point) => sum + (point?.failedProbes ?? 0), 0),
    ])
  return rows.length > 1 ? [markdownTable([`At ${load}x`, ...names, 'Failed probes'], rows)] : []
}

function againstTargets({ capacities, points }: Results): string[] {
  const rows = Object.entries(WORKLOADS).flatMap(([name, workload]) =>
    [EASY_LOAD, 2, 5, 10].flatMap((load) => {
      const [capacity, point] = [capacities[name], points[pointName(name, 'protect', load)]]
      if (!capacity || !point) return []
      const missed = misses(workload, capacity, load, point)
      const figures = [workload.targets[load] ?? '', ceiling(workload, capacity, load).toFixed(0)]
      const lost = [point.refused, point.timedOut].map((share) => `${share.toFixed(1)}%`)
      const verdict = missed.length ? `**missed:** ${missed.join(', ')}` : 'met'
      return [[name, `${load}x`, goodputAndP99(point), ...figures, ...lost, verdict]]
    }),
  )
  const head = ['Workload', 'Load', 'Goodput (p99)', 'Target', 'Ceiling', 'Refused', 'Timed out', 'Targets']
  return rows.length ? [markdownTable(head, rows)] : []
}

export function tables(results: Results): string[] {
  const capacities = Object.entries(results.capacities).map(([name, capacity]) => [
    name,
    capacity.perSecond.toFixed(0),
    capacity.unloadedP99Ms.toFixed(0),
    (1000 * capacity.refusalMs).toFixed(0),
  ])
  const findings = Object.values(results.findings)
    .flat()
    .map(({ what, target, measured, met }) => [what, target, measured, met ? 'met' : '**missed**'])
  return [
    markdownTable(['Workload', 'Capacity, a second', 'Unloaded p99, ms', 'A bare 503, µs'], capacities),
    `Goodput in percent of capacity (p99 of admitted requests, ms). ${BEHIND} The generator fell behind.`,
    ...[2, 5, 10].flatMap((load) => peersAt(load, results)),
    ...againstTargets(results),
    ...(findings.length ? [markdownTable(['Check', 'Target', 'Measured', 'Result'], findings)] : []),
  ]
}
