// protect() under overload, beside the peers. Progress goes to stderr and the tables to stdout.

import { parseArgs } from 'node:util'
import { describeMachine } from '../support/machine.js'
import { disturbed, undisturbed } from '../support/steal.js'
import { CHECKS } from './checks.js'
import { type Capacity, climb, measureCapacity } from './goodput.js'
import { NGINX } from './launch.js'
import { drawPlots } from './plots.js'
import { openResults, pointName, saveResults } from './results.js'
import { describePoint, tables } from './tables.js'
import { type ComparedGuard, EASY_LOAD, GUARD_NAMES, WORKLOADS, type Workload } from './workloads.js'

const USAGE = `Usage: npm run bench -- overload [names] [--quick] [--keep] [--plots folder]
Names choose what runs; of a kind that is not named, everything does.
  workloads  ${Object.keys(WORKLOADS).join(' ')}
  guards     ${Object.keys(GUARD_NAMES).join(' ')}
  loads      ${EASY_LOAD}x 2x 5x 10x
  checks     ${Object.keys(CHECKS).join(' ')}, or "checks" for all of them
  --quick    the same as: cpu io mixed protect none 5x
  --keep     add to the last run's figures; with no names, measure only what they lack
  --plots    where the SVG files go; bench/build by default`

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    quick: { type: 'boolean' },
    keep: { type: 'boolean' },
    plots: { type: 'string' },
    help: { type: 'boolean' },
  },
})
const names = flags.quick ? ['cpu', 'io', 'mixed', 'protect', 'none', '5x', ...positionals] : positionals
const kinds = {
  workloads: Object.keys(WORKLOADS),
  guards: Object.keys(GUARD_NAMES),
  loads: [`${EASY_LOAD}x`, '2x', '5x', '10x'],
  checks: [...Object.keys(CHECKS), 'checks'],
}
const unknown = names.find((name) => !Object.values(kinds).flat().includes(name))
if (flags.help || unknown) {
  console.error(unknown ? `There is nothing named "${unknown}".\n${USAGE}` : USAGE)
  process.exit(unknown ? 2 : 0)
}

const isChosen = (kind: string[], name: string): boolean =>
  names.includes(name) || !kind.some((each) => names.includes(each))
const onlyChecks = names.length > 0 && names.every((name) => kinds.checks.includes(name))
const results = openResults(flags.keep === true)

async function capacityOf(name: string): Promise<Capacity> {
  results.capacities[name] ??= await undisturbed(name, () => measureCapacity(WORKLOADS[name] as Workload))
  return results.capacities[name]
}

async function measureCurves(name: string, workload: Workload): Promise<void> {
  const guards = (workload.compared ? kinds.guards : ['protect']) as ComparedGuard[]
  const loads = [EASY_LOAD, ...Object.keys(workload.targets).map(Number)]
  for (const guard of guards.filter((each) => isChosen(kinds.guards, each))) {
    const isWanted = (load: number): boolean =>
      names.length === 0 ? !results.points[pointName(name, guard, load)] : isChosen(kinds.loads, `${load}x`)
    if (!loads.some(isWanted)) continue
    const [capacity, wanted] = [await capacityOf(name), loads.filter(isWanted)]
    await undisturbed(`${name}, ${guard}`, () =>
      climb(guard, workload, capacity, wanted, (load, point) => {
        results.points[pointName(name, guard, load)] = point
        saveResults(results)
        console.error(`${pointName(name, guard, load)}: ${describePoint(point)}`)
      }),
    )
  }
}

for (const [name, workload] of Object.entries(WORKLOADS)) {
  if (onlyChecks || !isChosen(kinds.workloads, name)) continue
  if (workload.connections === 'nginx' && !NGINX)
    console.error('nginx is not installed, so its workload is skipped')
  else await measureCurves(name, workload)
}

for (const [name, check] of Object.entries(CHECKS)) {
  if (names.length === 0 ? results.findings[name] : !names.includes(name) && !names.includes('checks'))
    continue
  results.findings[name] = await undisturbed(name, () => check(capacityOf))
  saveResults(results)
  for (const { what, measured } of results.findings[name]) console.error(`${what}: ${measured}`)
}

console.log([describeMachine(), ...tables(results)].join('\n\n'))
if (disturbed.length > 0) console.log(`\nThe host kept taking the CPU away during: ${disturbed.join('; ')}.`)
for (const file of drawPlots(results, flags.plots)) console.error(`Drew ${file}`)
