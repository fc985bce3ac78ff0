// protect() under overload, beside the peers. Progress goes to stderr and the tables to stdout.

import { parseArgs } from 'node:util'
import { describeMachine } from '../support/machine.js'
import { disturbed, undisturbed } from '../support/steal.js'
import { CHECKS } from './checks.js'
import { FALSE_REFUSAL_CHECKS } from './false-refusals.js'
import { type Capacity, climb, measureCapacity } from './goodput.js'
import { NGINX } from './launch.js'
import { obedient } from './obedient.js'
import { drawPlots } from './plots.js'
import { REAL_CHECKS } from './real/checks.js'
import { stopDependencies } from './real/dependencies.js'
import { measureSurge } from './real/surge.js'
import { describeSurge, realTables } from './real/tables.js'
import { REAL_WORKLOADS, type RealWorkload } from './real/workloads.js'
import { medians, openRuns, pointName, saveRuns } from './results.js'
import { describePoint, tables } from './tables.js'
import { type ComparedGuard, EASY_LOAD, GUARD_NAMES, WORKLOADS, type Workload } from './workloads.js'

const ALL_CHECKS = { ...REAL_CHECKS, ...CHECKS, ...FALSE_REFUSAL_CHECKS, obedient }
const GROUPS: Record<string, string[]> = {
  real: Object.keys(REAL_WORKLOADS),
  synthetic: Object.keys(WORKLOADS),
  checks: Object.keys(ALL_CHECKS),
}
const GUARDS = Object.keys(GUARD_NAMES) as ComparedGuard[]
const LOADS = [`${EASY_LOAD}x`, '2x', '5x', '10x']
const SWEPT_CAPS = [4, 8, 16, 32, 64]
const QUICK = ['pg12', 'render', 'protect', 'none']

const USAGE = `Usage: npm run bench -- overload [names] [--quick] [--keep] [--seconds n] [--plots folder]
Names choose what runs. With none, everything does.
${Object.entries(GROUPS)
  .map(([group, names]) => `  ${group.padEnd(10)} or any of: ${names.join(' ')}`)
  .join('\n')}
  guards     ${GUARDS.join(' ')}
  loads      ${LOADS.join(' ')}, for the synthetic workloads
  --quick    the same as: ${QUICK.join(' ')}
  --runs     how often to measure each; the tables have the medians. 1 by default
  --keep     add to the last run's figures, and measure only what they lack
  --again    add to the last run's figures, and measure what is named again
  --seconds  start no measurement after this long; go on later with --keep
  --plots    where the SVG files go; bench/build by default`

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    quick: { type: 'boolean' },
    runs: { type: 'string', default: '1' },
    keep: { type: 'boolean' },
    again: { type: 'boolean' },
    seconds: { type: 'string' },
    plots: { type: 'string' },
    help: { type: 'boolean' },
  },
})
const names = [...(flags.quick ? QUICK : []), ...positionals].flatMap((name) => GROUPS[name] ?? name)
const subjects = Object.values(GROUPS).flat()
const unknown = names.find((name) => ![...subjects, ...GUARDS, ...LOADS].includes(name))
if (flags.help || unknown) {
  console.error(unknown ? `There is nothing named "${unknown}".\n${USAGE}` : USAGE)
  process.exit(unknown ? 2 : 0)
}

/** Of a kind that is not named, everything is chosen. */
const isChosen = (kind: readonly string[], name: string): boolean =>
  names.includes(name) || !kind.some((each) => names.includes(each))
const runs = openRuns(Boolean(flags.keep || flags.again))
let round = 0
const isDue = (found: readonly unknown[] = []): boolean =>
  ((flags.again && round === 0) || found.length <= round) &&
  process.uptime() < Number(flags.seconds ?? Infinity)
const chosen = <T>(all: Record<string, T>) => Object.entries(all).filter(([name]) => isChosen(subjects, name))

function guardsFor(
  { compared, queue }: { compared?: true; queue?: string },
  hasCap = false,
): ComparedGuard[] {
  const applies: Record<string, unknown> = { protect: true, released: true, declared: queue, tuned: hasCap }
  return GUARDS.filter((guard) => (guard in applies ? applies[guard] : compared) && isChosen(GUARDS, guard))
}

function record<T>(all: Record<string, T[]>, title: string, result: T, line: string): void {
  all[title] = [...(all[title] ?? []).slice(0, round), result]
  saveRuns(runs)
  console.error(line)
}

async function capacityOf(name: string): Promise<Capacity> {
  runs.capacities[name] ??= await undisturbed(name, () => measureCapacity(WORKLOADS[name] as Workload))
  return runs.capacities[name]
}

/** The sweep's own runs are not reported: the best of several would be a lucky one. */
async function sweepCaps(name: string, workload: RealWorkload): Promise<number> {
  const tried = []
  for (const cap of SWEPT_CAPS) {
    const surge = await undisturbed(`${name}, a cap of ${cap}`, () =>
      measureSurge('tuned', workload, { cap }),
    )
    console.error(`${name}, a cap of ${cap}: ${describeSurge(surge)}`)
    tried.push({ cap, goodput: surge.first + surge.afterwards })
  }
  return tried.reduce((a, b) => (b.goodput > a.goodput ? b : a)).cap
}

async function measureSurges(name: string, workload: RealWorkload): Promise<void> {
  for (const guard of guardsFor(workload, workload.cause === 'event_loop')) {
    const title = `${name} ${guard}`
    if (!isDue(runs.surges[title])) continue
    if (guard === 'tuned') runs.caps[name] ??= await sweepCaps(name, workload)
    const surge = await undisturbed(title, () => measureSurge(guard, workload, { cap: runs.caps[name] }))
    record(runs.surges, title, surge, `${title}: ${describeSurge(surge)}, ${surge.timedOut} timed out`)
  }
}

async function measureCurve(name: string, workload: Workload, guard: ComparedGuard): Promise<void> {
  const loads = [EASY_LOAD, ...Object.keys(workload.targets).map(Number)].filter(
    (load) => isChosen(LOADS, `${load}x`) && isDue(runs.points[pointName(name, guard, load)]),
  )
  if (loads.length === 0) return
  const capacity = await capacityOf(name)
  await undisturbed(`${name}, ${guard}`, () =>
    climb(guard, workload, capacity, loads, (load, point) => {
      const title = pointName(name, guard, load)
      record(runs.points, title, point, `${title}: ${describePoint(point)}`)
    }),
  )
}

try {
  // Round by round, so that a change in the machine's speed falls on every guard alike.
  for (; round < Number(flags.runs); round++) {
    for (const [name, workload] of chosen(REAL_WORKLOADS)) await measureSurges(name, workload)
    for (const [name, workload] of chosen(WORKLOADS)) {
      if (workload.connections === 'nginx' && !NGINX)
        console.error('nginx is not installed, so its workload is skipped')
      else for (const guard of guardsFor(workload)) await measureCurve(name, workload, guard)
    }
    for (const [name, check] of chosen(ALL_CHECKS)) {
      if (!isDue(runs.findings[name])) continue
      const findings = await undisturbed(name, () => check(capacityOf))
      record(
        runs.findings,
        name,
        findings,
        findings.map((each) => `${each.what}: ${each.measured}`).join('\n'),
      )
    }
  }
} finally {
  await stopDependencies()
}

const results = medians(runs)
console.log([describeMachine(), ...realTables(results), ...tables(results)].join('\n\n'))
if (disturbed.length > 0) console.log(`\nThe host kept taking the CPU away during: ${disturbed.join('; ')}.`)
for (const file of drawPlots(results, flags.plots)) console.error(`Drew ${file}`)
