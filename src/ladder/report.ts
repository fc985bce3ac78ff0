// A ladder in words, as a table and as a chart. `unit` names what its levels count, such as "tables".
// A figure that is not the server's own limit is never presented as one.

import { lineChart, type Series } from './chart/chart.js'
import { type ClimbOptions, type Ladder, LEAST_SUCCESS_SHARE, OPERATING_SHARE, type Step } from './climb.js'

export const whole = (value: number): string => Math.round(value).toLocaleString('en')
const millis = (value?: number): string =>
  value === undefined ? '-' : value < 100 ? value.toFixed(1) : whole(value)
const failed = (step: Step): number => step.other + step.errors + step.unsent

function share(count: number, step: Step): string {
  if (count === 0) return '0'
  const percent = (100 * count) / step.offered
  return percent < 0.1 ? '<0.1%' : `${percent.toFixed(1)}%`
}

function verdict(step: Step): string {
  if (step.inside) return 'ok'
  if (step.generatorBehind) return 'generator behind'
  if (step.offered === 0) return 'nothing measured'
  if (step.ok >= LEAST_SUCCESS_SHARE * step.offered) return 'too slow'
  const most = Math.max(step.refused, step.timedOut, failed(step))
  return most === step.refused ? 'refusing' : most === step.timedOut ? 'timing out' : 'failing'
}

/** Options for `climb` that write a line for each step: its level as it starts, the rest as it ends. */
export function progress(
  unit: string,
  write: (text: string) => void,
): Pick<ClimbOptions, 'onStepStart' | 'onStepEnd'> {
  return {
    onStepStart: (level) => write(`${whole(level).padStart(8)} ${unit} ... `),
    onStepEnd(step) {
      const p99 = step?.p99Ms === undefined ? '' : `, p99 ${millis(step.p99Ms)} ms`
      write(step ? `${verdict(step)} (goodput ${whole(step.goodputPerSecond)}/s${p99})\n` : 'stopped\n')
    },
  }
}

/** The table, the highest step inside the budget, what ended the climb, and the operating point. */
export function report(ladder: Ladder, unit: string): string {
  const { best, budgetMs, operatingLevel = 0, steps } = ladder
  if (steps.length === 0) return 'Interrupted before the first step had ended.'
  const budget = `the budget (p99 within ${budgetMs} ms, ${LEAST_SUCCESS_SHARE * 100}% succeeding)`
  const amount = (level: number): string => `${whole(level)} ${unit}`
  return [
    ...table(ladder, unit),
    '',
    best ? `Highest step inside ${budget}: ${amount(best.level)}` : `No step was inside ${budget}.`,
    ...caveats(ladder),
    ...(best
      ? [`Operating point, at ${OPERATING_SHARE * 100}% of that step: ${amount(operatingLevel)}`]
      : []),
  ].join('\n')
}

function table({ steps, best }: Ladder, unit: string): string[] {
  const headings = [unit, 'offered/s', 'goodput/s', 'p50 ms', 'p99 ms', 'refused', 'timed out', 'failed']
  const rows = steps.map((step) => [
    ...[step.level, step.offeredPerSecond, step.goodputPerSecond].map(whole),
    ...[step.p50Ms, step.p99Ms].map(millis),
    ...[step.refused, step.timedOut, failed(step)].map((count) => share(count, step)),
  ])
  const widths = headings.map((heading, at) =>
    Math.max(heading.length, ...rows.map((row) => row[at]?.length ?? 0)),
  )
  const aligned = (row: string[]): string => row.map((cell, at) => cell.padStart(widths[at] ?? 0)).join('  ')
  const notes = steps.map((step) => (step === best ? 'ok, highest' : verdict(step)))
  return [aligned(headings), ...rows.map((row, index) => `${aligned(row)}  ${notes[index]}`)]
}

function caveats({ ending, failure, limiting }: Ladder): string[] {
  const lines = {
    knee: [],
    bound: ['The ladder reached its bound before the knee, so the server may hold more.'],
    generator: ['The generator itself was the limit: it fell behind its schedule. The server may hold more.'],
    interrupted: [`Interrupted${limiting ? '' : ' before the knee'}, so the server may hold more.`],
    failed: [`The ladder ended early: ${failure}`],
  }[ending]
  if (!limiting) return lines
  const { statuses, offered, ok, other, errors } = limiting
  const noticeable = (count: number): boolean => count > (1 - LEAST_SUCCESS_SHARE) * offered
  const limited = statuses[429] ?? 0
  if (noticeable(limited) && limited > (offered - ok) / 2) {
    return [
      ...lines,
      'The refusals were 429s: this measured a rate limit, not capacity. Lift it and run again.',
    ]
  }
  if (!noticeable(other + errors)) return lines
  const answers = Object.entries(statuses).map(([status, count]) => `${whole(count)} x ${status}`)
  if (errors > 0) answers.push(`${whole(errors)} connection errors`)
  return [...lines, `The first step over the limit got: ${answers.join(', ')}.`]
}

/** Goodput and latency against the level, as SVG. */
export function ladderChart(ladder: Ladder, unit: string, title: string): string {
  const { steps, budgetMs, best, operatingLevel } = ladder
  const line = (name: string, value: (step: Step) => number | undefined): Series => ({
    name,
    points: steps.map((step) => [step.level, value(step)]),
  })
  const x = { label: unit }
  const operating = { x: operatingLevel, label: 'operating point' }
  const found = best ? `${whole(best.level)} ${unit} inside` : 'No step inside'
  return lineChart({
    title,
    subtitle: [`${found} a p99 of ${budgetMs} ms.`, ...caveats(ladder)].join(' '),
    panels: [
      {
        title: 'Throughput',
        x,
        y: { label: 'per second' },
        series: [
          { ...line('goodput', (step) => step.goodputPerSecond), bold: true },
          line('refused', (step) => (step.offeredPerSecond * step.refused) / step.offered),
          { ...line('offered', (step) => step.offeredPerSecond), dashed: true },
        ],
        rules: [operating],
      },
      {
        title: 'Latency of successful answers',
        x,
        y: { label: 'ms', log: true },
        series: [line('p50', (step) => step.p50Ms), line('p99', (step) => step.p99Ms)],
        rules: [operating, { y: budgetMs, label: 'budget' }],
      },
    ],
  })
}
