// What a rate decision costs beside the peers. Subjects take turns, and each figure is the median of the rounds.

import { execFileSync } from 'node:child_process'
import { compile } from '../support/compile.js'
import { markdownTable } from '../support/table.js'

const ROUNDS = process.argv.includes('--quick') ? 1 : 3
const LIMITERS = ['spillway', 'rate-limiter-flexible', 'express-rate-limit']

const script = compile(new URL('measure.ts', import.meta.url), 'cost')

function measure(workload: string, subjects: string[]): number[] {
  const once = (subject: string): number =>
    Number(execFileSync(process.execPath, ['--expose-gc', script, workload, subject]))
  const rounds = Array.from({ length: ROUNDS }, () => subjects.map(once))
  return subjects.map(
    (_, i) => rounds.map((round) => round[i] as number).sort((a, b) => a - b)[ROUNDS >> 1] as number,
  )
}

/** Spillway's rate, then each peer's with how many times faster Spillway is. */
function rates(workload: string, subjects: string[], unit: number): string[] {
  const [own = 0, ...peers] = measure(workload, subjects)
  return [
    (own / unit).toFixed(1),
    ...peers.map((peer) => `${(peer / unit).toFixed(1)} (${(own / peer).toFixed(2)}x)`),
  ]
}

console.log(
  markdownTable(
    ['', ...LIMITERS],
    [
      ['Million decisions a second, 1,000 hot keys', ...rates('hot', LIMITERS, 1e6)],
      ['The same across a million live keys', ...rates('million', LIMITERS, 1e6)],
      ['The same across a million keys that expire meanwhile', ...rates('churn', LIMITERS, 1e6)],
      ['Bytes per key at a million keys', ...measure('bytes', LIMITERS).map(Math.round)],
    ],
  ),
)
const layers = ['spillway', 'hono-rate-limiter']
console.log(
  `\n${markdownTable(['', ...layers], [['Thousand requests a second through app.fetch', ...rates('fetch', layers, 1e3)]])}`,
)
console.log(
  `\nLongest decision while a million expired keys are replaced: ${measure('pause', ['spillway'])[0]?.toFixed(2)} ms`,
)
