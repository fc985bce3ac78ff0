// The figures so far. They are saved after each measurement, so that a run can be taken in slices.

import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { buildPath } from '../support/compile.js'
import { medianRun } from '../support/median.js'
import type { Finding } from './checks.js'
import type { Capacity, Point } from './goodput.js'
import type { Surge } from './real/surge.js'

export interface Results {
  /** By workload and guard, as in "pg4 protect". */
  surges: Record<string, Surge>
  capacities: Record<string, Capacity>
  /** By workload, the fixed cap that did best in a sweep. */
  caps: Record<string, number>
  /** By `pointName`. */
  points: Record<string, Point>
  findings: Record<string, Finding[]>
}

/** The same, with every run of each measurement. */
export interface Runs extends Pick<Results, 'capacities' | 'caps'> {
  surges: Record<string, Surge[]>
  points: Record<string, Point[]>
  findings: Record<string, Finding[][]>
}

const FILE = buildPath('overload.json')

export const pointName = (workload: string, guard: string, load: number): string =>
  `${workload} ${guard} ${load}x`

export function openRuns(keep: boolean): Runs {
  return keep && existsSync(FILE)
    ? JSON.parse(readFileSync(FILE, 'utf8'))
    : { surges: {}, capacities: {}, caps: {}, points: {}, findings: {} }
}

export function saveRuns(runs: Runs): void {
  writeFileSync(FILE, JSON.stringify(runs))
}

const mapValues = <From, To>(all: Record<string, From>, map: (value: From) => To): Record<string, To> =>
  Object.fromEntries(Object.entries(all).map(([name, value]) => [name, map(value)]))

/** A check's runs are all listed, and it is met if all of them were. */
function together(runs: Finding[][]): Finding[] {
  return (runs[0] ?? []).map((first, index) => {
    const all = runs.map((run) => run[index] as Finding)
    const met = all.every(({ met }) => met)
    return { ...first, measured: all.map(({ measured }) => measured).join('; '), met }
  })
}

export function medians(runs: Runs): Results {
  return {
    ...runs,
    surges: mapValues(runs.surges, (all) => medianRun(all, ({ first, afterwards }) => first + afterwards)),
    points: mapValues(runs.points, (all) => medianRun(all, ({ goodput }) => goodput)),
    findings: mapValues(runs.findings, together),
  }
}
