// Goodput and p99 against load, a panel for each workload that the peers run too.

import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { lineChart, type Panel } from '../../src/ladder/chart/chart.js'
import { buildPath } from '../support/compile.js'
import type { Point } from './goodput.js'
import { pointName, type Results } from './results.js'
import { EASY_LOAD, GUARD_NAMES, WORKLOADS } from './workloads.js'

const TITLES: Record<string, string> = {
  cpu: 'cpu: 2 ms of work',
  io: 'io: 20 ms in a pool of 10',
  mixed: 'mixed: await, then work',
  routes: 'routes: io beside a cheap route',
  fresh: 'fresh: a connection a request',
}

function panels(
  { points }: Results,
  y: Panel['y'],
  value: (point: Point) => number | undefined,
  titles = TITLES,
): Panel[] {
  return Object.entries(titles).map(([name, title]) => {
    const loads = [EASY_LOAD, ...Object.keys(WORKLOADS[name]?.targets ?? {}).map(Number)]
    const series = Object.entries(GUARD_NAMES).map(([guard, guardName]) => ({
      name: guardName,
      bold: guard === 'protect',
      points: loads.map((load) => {
        const point = points[pointName(name, guard, load)]
        return [load, point && value(point)] as const
      }),
    }))
    const x = { label: 'load, times capacity', log: true, ticks: loads, format: (load: number) => `${load}x` }
    return { title, x, y, series }
  })
}

/** Returns the paths of the files. */
export function drawPlots(results: Results, folder = buildPath('')): string[] {
  const share = {
    label: 'goodput',
    max: 105,
    ticks: [0, 25, 50, 75, 100],
    format: (value: number) => `${value}%`,
  }
  const charts = {
    goodput: {
      title: 'Goodput under overload',
      subtitle: 'Answers within 500 ms, as a share of what the bare server can do. Higher is better.',
      panels: [
        ...panels(results, share, ({ goodput }) => goodput),
        ...panels(results, { ...share, label: 'requests served' }, ({ cheapServed }) => cheapServed, {
          routes: 'routes: the cheap route',
        }),
      ],
    },
    'goodput-p99': {
      title: 'Latency of admitted requests',
      subtitle:
        'p99 of the answers that came within 500 ms. A line ends where goodput falls below 1%. Lower is better.',
      panels: panels(results, { label: 'p99, ms', max: 500 }, ({ goodput, p99Ms }) =>
        goodput < 1 ? undefined : p99Ms,
      ),
    },
  }
  return Object.entries(charts).map(([name, chart]) => {
    const file = join(folder, `${name}.svg`)
    writeFileSync(file, lineChart({ ...chart, columns: 3 }))
    return file
  })
}
