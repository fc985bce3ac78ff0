// Draws docs/img/algorithms.svg by sending the same calls through real gates on a manual clock.
// Run it with `npx tsx scripts/draw-algorithms.ts`.

import { writeFileSync } from 'node:fs'
import { type RateOptions, rate } from '../src/index.js'
import { element, text } from '../src/ladder/chart/svg.js'
import { stylesheet } from '../src/ladder/chart/theme.js'
import { manualClock } from '../src/testing.js'

const LIMIT = 10
const WINDOW_MS = 10_000
const BURST = { fromMs: 8000, untilMs: 22_000, everyMs: 200 }
const AXIS = { fromMs: 7000, untilMs: 25_000, everyMs: 2000 }

const ROWS: [title: string, note: string, options: Partial<RateOptions>][] = [
  ['gcra', 'a burst, then evenly', {}],
  ['fixed-window', 'afresh at each edge', { algorithm: 'fixed-window' }],
  ['sliding-log', 'exact in any window', { algorithm: 'sliding-log' }],
  ['sliding-counter', 'an estimate of the log', { algorithm: 'sliding-counter' }],
  ['gcra, paced', 'burst 1, waits up to 3 s', { burst: 1, maxWaitMs: 3000 }],
]

const [WIDTH, LEFT, RIGHT, TOP, ROW_HEIGHT] = [860, 176, 700, 112, 70]
const BOTTOM = TOP + ROWS.length * ROW_HEIGHT

interface Call {
  sentMs: number
  /** Undefined if it was refused. */
  startedMs: number | undefined
}

async function sendBurst(options: Partial<RateOptions>): Promise<Call[]> {
  const clock = manualClock(BURST.fromMs)
  const gate = rate({ limit: LIMIT, windowMs: WINDOW_MS, clock, ...options })
  const call = async (sentMs: number): Promise<Call> => ({
    sentMs,
    startedMs: (await gate.enter()).ok ? clock.now() : undefined,
  })
  const calls = []
  while (clock.now() < BURST.untilMs) {
    calls.push(call(clock.now()))
    await clock.advance(BURST.everyMs)
  }
  await clock.advance(WINDOW_MS)
  return Promise.all(calls)
}

function x(ms: number): number {
  return Math.round(10 * (LEFT + ((ms - AXIS.fromMs) * (RIGHT - LEFT)) / (AXIS.untilMs - AXIS.fromMs))) / 10
}

const ink = (series: number, d: string, width: number): string =>
  element('path', { class: `s${series}`, d, fill: 'none', stroke: 'currentColor', 'stroke-width': width })
const passed = (at: number, y: number): string => ink(0, `M${at} ${y - 20}v20`, 3)
const refused = (at: number, y: number): string => ink(1, `M${at} ${y + 18}v6`, 2)
const waited = (from: number, to: number, y: number): string => ink(3, `M${from} ${y + 16}L${to} ${y}`, 1.2)

function mark({ sentMs, startedMs }: Call, y: number): string {
  if (startedMs === undefined) return refused(x(sentMs), y)
  return (startedMs > sentMs ? waited(x(sentMs), x(startedMs), y) : '') + passed(x(startedMs), y)
}

function row(title: string, note: string, calls: Call[], top: number): string[] {
  const starts = calls.flatMap(({ startedMs }) => startedMs ?? [])
  const inWindowFrom = (from: number): number =>
    starts.filter((at) => at >= from && at < from + WINDOW_MS).length
  const figure = (value: number, at: number): string =>
    text(String(value), { class: 'heading', x: at, y: top + 35, 'text-anchor': 'end' })
  return [
    element('path', { class: 'grid', d: `M20 ${top}H${WIDTH - 20}` }),
    text(title, { class: 'heading', x: 20, y: top + 26 }),
    text(note, { class: 'muted', x: 20, y: top + 43 }),
    ...calls.map((call) => mark(call, top + 33)),
    figure(starts.length, 760),
    figure(Math.max(...starts.map(inWindowFrom)), WIDTH - 20),
  ]
}

function axis(): string[] {
  const parts = [element('path', { class: 'grid', d: `M20 ${BOTTOM}H${WIDTH - 20}` })]
  for (let ms = BURST.fromMs; ms <= AXIS.untilMs; ms += AXIS.everyMs) {
    const centred = { class: 'muted', x: x(ms), 'text-anchor': 'middle' }
    parts.push(text(`${ms / 1000} s`, { ...centred, y: BOTTOM + 20 }))
    if (ms % WINDOW_MS !== 0) continue
    parts.push(
      element('path', { class: 'rule', d: `M${x(ms)} ${TOP}V${BOTTOM}`, 'stroke-dasharray': '2 4' }),
      text('window edge', { ...centred, y: TOP - 8 }),
    )
  }
  return parts
}

const title = `The same burst through each algorithm, at ${LIMIT} calls per ${WINDOW_MS / 1000} s`
const sent = `${1000 / BURST.everyMs} calls a second from ${BURST.fromMs / 1000} s to ${BURST.untilMs / 1000} s`
const height = BOTTOM + 36
const column = { class: 'muted', y: TOP - 8, 'text-anchor': 'end' }
const parts = [
  text(title, {}, 'title'),
  stylesheet,
  element('rect', { class: 'paper', x: 0.5, y: 0.5, width: WIDTH - 1, height: height - 1, rx: 8 }),
  text(title, { class: 'title', x: 20, y: 32 }),
  text(`One caller sends ${sent}.`, { class: 'muted', x: 20, y: 60 }),
  passed(560, 66),
  text('passed', { x: 570, y: 60 }),
  refused(650, 35),
  text('refused', { x: 660, y: 60 }),
  waited(735, 765, 48),
  text('waited', { x: 773, y: 60 }),
  text('passed', { ...column, x: 760 }),
  text('most in', { ...column, x: WIDTH - 20, y: TOP - 23 }),
  text(`any ${WINDOW_MS / 1000} s`, { ...column, x: WIDTH - 20 }),
  ...axis(),
]
for (const [index, [name, note, options]] of ROWS.entries()) {
  parts.push(...row(name, note, await sendBurst(options), TOP + index * ROW_HEIGHT))
}

const frame = {
  xmlns: 'http://www.w3.org/2000/svg',
  viewBox: `0 0 ${WIDTH} ${height}`,
  width: WIDTH,
  role: 'img',
}
writeFileSync(new URL('../docs/img/algorithms.svg', import.meta.url), `${element('svg', frame, ...parts)}\n`)
