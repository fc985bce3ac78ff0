// What a rate decision costs beside the peers. Subjects take turns, and each figure is the median of the rounds.

import { execFileSync } from 'node:child_process'
import { compile } from '../support/compile.js'
import { median } from '../support/median.js'
import { markdownTable } from '../support/table.js'

const QUICK = process.argv.includes('--quick')
/** The close races get more rounds. */
const ROUNDS: Record<string, number> = { hot: 15, fetch: 21 }
const LIMITERS = ['spillway', 'rate-limiter-flexible', 'express-rate-limit']

const script = compile(new URL('measure.ts', import.meta.url), 'cost')

/** For each subject, its median figure and the median of the first subject's figure over its own. */
function measure(workload: string, subjects: string[]): { figure: number; ratio: number }[] {
  const once = (subject: string): number =>
    Number(execFileSync(process.execPath, ['--expose-gc', script, workload, subject]))
  const rounds = Array.from({ length: QUICK ? 1 : (ROUNDS[workload] ?? 3) }, () => subjects.map(once))
  return subjects.map((_, i) => ({
    figure: median(rounds.map((round) => round[i] as number)),
    ratio: median(rounds.map((round) => (round[0] as number) / (round[i] as number))),
  }))
}

/** Spillway's rate, then each peer's with how many times faster Spillway is. */
function rates(workload: string, subjects: string[], unit: number): string[] {
  return measure(workload, subjects).map(
    ({ figure, ratio }, i) => `${(figure / unit).toFixed(1)}${i > 0 ? ` (${ratio.toFixed(2)}x)` : ''}`,
  )
}

console.log(
  markdownTable(
    ['', ...LIMITERS],
    [
      ['Million decisions a second, 1,000 hot keys', ...rates('hot', LIMITERS, 1e6)],
      ['The same across a million live keys', ...rates('million', LIMITERS, 1e6)],
      ['The same across a million keys that expire meanwhile', ...rates('churn', LIMITERS, 1e6)],
      [
        'Bytes per key at a million keys',
        ...measure('bytes', LIMITERS).map(({ figure }) => Math.round(figure)),
      ],
    ],
  ),
)
const layers = ['spillway', 'hono-rate-limiter']
console.log(
  `\n${markdownTable(['', ...layers], [['Thousand requests a second through app.fetch', ...rates('fetch', layers, 1e3)]])}`,
)
console.log(
  `\nLongest decision while a million expired keys are replaced: ${measure('pause', ['spillway'])[0]?.figure.toFixed(2)} ms`,
)
