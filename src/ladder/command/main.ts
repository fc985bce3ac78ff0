// `spillway ladder`, apart from the process it runs in. The report is printed before any file is saved, so a
// failed save loses no result. Headers, the body and the URL's query may hold keys, and appear in no output.

import { writeFile } from 'node:fs/promises'
import type { Ladder } from '../climb.js'
import { ladderChart, progress, report, whole } from '../report.js'
import { HELP, LATENCIES_PER_STEP } from './help.js'
import { operatingPoint } from './operating-point.js'
import { type Plan, readPlan } from './plan.js'
import { climbRates } from './rate-ladder.js'

export interface Terminal {
  out(text: string): void
  err(text: string): void
  signal?: AbortSignal
}

const EXIT = { ok: 0, failed: 1, usage: 2, interrupted: 130 }
const UNIT = 'requests/s'

/** Resolves with the exit code. */
export async function main(args: string[], terminal: Terminal): Promise<number> {
  let plan: Plan | 'help' | undefined
  try {
    plan = readPlan(args)
    if (plan !== 'help') return await runLadder(plan, terminal)
    terminal.out(HELP)
    return EXIT.ok
  } catch (error) {
    terminal.err(`spillway: ${(error as Error).message}\n${plan ? '' : 'See spillway --help.\n'}`)
    return plan ? EXIT.failed : EXIT.usage
  }
}

async function runLadder(plan: Plan, { out, err, signal }: Terminal): Promise<number> {
  const { url, request, stepMs, maxRate, jsonPath, svgPath } = plan
  const target = `${request.method} ${url.origin}${url.pathname}`
  err(`${target}: steps of ${stepMs / 1000} s, to the knee or ${whole(maxRate)} ${UNIT}. Ctrl-C stops.\n`)
  const ladder = await climbRates(plan, { signal, ...progress(UNIT, err) })
  err('\n')
  out(`${report(ladder, UNIT)}\n${shortSteps(ladder, plan)}${advice(ladder)}`)

  // A run without a step must not replace the files of an earlier one.
  if (ladder.steps.length > 0) {
    if (jsonPath) await writeFile(jsonPath, `${JSON.stringify(saved(target, plan, ladder), null, 2)}\n`)
    if (svgPath) await writeFile(svgPath, ladderChart(ladder, UNIT, target))
  }
  if (ladder.ending === 'interrupted') return EXIT.interrupted
  return ladder.best && ladder.ending !== 'failed' ? EXIT.ok : EXIT.failed
}

function shortSteps({ best }: Ladder, { stepMs, budgetMs }: Plan): string {
  if (LATENCIES_PER_STEP * (best?.p99Ms ?? 0) <= stepMs) return ''
  const flag = `--step-ms ${LATENCIES_PER_STEP * budgetMs}`
  return `Steps this short may hide a growing queue, so the server may hold less. Use ${flag}.\n`
}

function advice(ladder: Ladder): string {
  const point = operatingPoint(ladder)
  if (!point) {
    if (ladder.ending !== 'knee') return ''
    const empty = ladder.limiting?.offered === 0
    return `Try ${empty ? 'a longer --step-ms' : 'a lower --start-rate or a larger --budget-ms'}.\n`
  }
  const line = `SPILLWAY_REQUESTS_MAX_IN_FLIGHT=${point.maxInFlight}`
  const floor =
    ladder.limiting && ladder.ending !== 'generator'
      ? ''
      : 'No knee was found, so the bound below is too low to use as it is.\n'
  return `${floor}The in-flight bound for that rate and budget, for protect(fromEnv(process.env, {})):\n\n${line}\n`
}

function saved(target: string, plan: Plan, ladder: Ladder): object {
  const { budgetMs, startRate, maxRate, factor, stepMs, timeoutMs, fresh } = plan
  return {
    version: 1,
    target,
    settings: { budgetMs, startRate, maxRate, factor, stepMs, timeoutMs, fresh },
    ending: ladder.ending,
    failure: ladder.failure,
    highestRate: ladder.best?.level ?? null,
    operatingPoint: operatingPoint(ladder) ?? null,
    steps: ladder.steps,
  }
}
