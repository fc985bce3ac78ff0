// A line chart as a self-contained SVG: panels in a grid under one legend. A series has the same colour and
// marker in every panel where its name appears.
//
//   lineChart({
//     title: 'Goodput under overload',
//     panels: [{
//       title: 'cpu',
//       x: { label: 'load, times capacity', log: true, ticks: [1, 2, 5, 10] },
//       y: { label: 'goodput', format: (value) => `${value}%` },
//       series: [{ name: 'protect()', bold: true, points: [[1, 99], [2, 95], [5, undefined]] }],
//       rules: [{ y: 90, label: 'target' }],
//     }],
//   })

import { type Axis, scale } from './scale.js'
import { element, text } from './svg.js'
import { type Look, stroke, stylesheet } from './theme.js'

export interface Series extends Look {
  name: string
  /** A point without a value leaves a gap in the line. */
  points: readonly (readonly [x: number, y: number | undefined])[]
}

export interface Panel {
  title: string
  x: Axis
  y: Axis
  series: readonly Series[]
  /** Labelled lines across the panel, each at an `x` or a `y`. */
  rules?: readonly { label: string; x?: number; y?: number }[]
}

export interface Chart {
  title: string
  subtitle?: string
  panels: readonly Panel[]
  /** Panels in a row. Default 2. */
  columns?: number
}

const WIDTH = 880
const MARGIN = 20
const PANEL_HEIGHT = 270
const LEGEND_ROW_HEIGHT = 20
/** A generous mean, since the reader's font is unknown. */
const CHARACTER_WIDTH = 7
/** More markers than this would hide their line. */
const MOST_MARKERS = 40

export function lineChart({ title, subtitle, panels, columns = Math.min(2, panels.length) }: Chart): string {
  const looks = new Map(panels.flatMap((panel) => panel.series).map((series) => [series.name, series]))
  const names = [...looks.keys()]
  const legend = drawLegend([...looks.values()], subtitle ? 76 : 58)
  const panelWidth = Math.floor((WIDTH - MARGIN) / columns)
  const height = legend.bottom + Math.ceil(panels.length / (columns || 1)) * PANEL_HEIGHT + 8
  const drawn = panels.map((panel, index) => {
    const left = MARGIN + (index % columns) * panelWidth
    const top = legend.bottom + Math.floor(index / columns) * PANEL_HEIGHT
    return element('g', { transform: `translate(${left} ${top})` }, ...drawPanel(panel, names, panelWidth))
  })
  const frame = { width: WIDTH, height, viewBox: `0 0 ${WIDTH} ${height}` }
  return `${element(
    'svg',
    { xmlns: 'http://www.w3.org/2000/svg', role: 'img', ...frame },
    text(title, {}, 'title'),
    stylesheet,
    element('rect', { class: 'paper', x: 0.5, y: 0.5, width: WIDTH - 1, height: height - 1, rx: 8 }),
    text(shortened(title, 85), { class: 'title', x: MARGIN, y: 32 }),
    subtitle ? text(shortened(subtitle, 130), { class: 'muted', x: MARGIN, y: 51 }) : '',
    ...legend.parts,
    ...drawn,
  )}\n`
}

function shortened(line: string, length: number): string {
  const characters = [...line]
  return characters.length > length ? `${characters.slice(0, length - 1).join('')}…` : line
}

function drawLegend(entries: readonly Series[], top: number): { parts: string[]; bottom: number } {
  let [x, y] = [MARGIN, top]
  const parts = entries.flatMap((series, index) => {
    const width = 46 + series.name.length * CHARACTER_WIDTH
    if (x > MARGIN && x + width > WIDTH) [x, y] = [MARGIN, y + LEGEND_ROW_HEIGHT]
    const sample = stroke(index, series, `M${x} ${y}h24`, [`${x + 12} ${y}`])
    const label = text(series.name, { x: x + 30, y: y + 4 })
    x += width
    return [sample, label]
  })
  return { parts, bottom: y + 14 }
}

function drawPanel(panel: Panel, names: readonly string[], width: number): string[] {
  const [left, right, top, bottom] = [58, width - MARGIN - 8, 36, PANEL_HEIGHT - 48]
  const { rules = [] } = panel
  const points = [...panel.series.flatMap((series) => series.points), ...rules.map(({ x, y }) => [x, y])]
  const x = scale(panel.x, points.map((point) => point[0]).filter(isValue), left, right)
  const y = scale(panel.y, points.map((point) => point[1]).filter(isValue), bottom, top)
  const centred = { class: 'muted', 'text-anchor': 'middle' }

  function drawSeries(series: Series): string {
    const spots = series.points.map(([a, b]) => (isValue(a) && isValue(b) ? `${x.at(a)} ${y.at(b)}` : ''))
    const path = spots.map((spot, index) => spot && `${spots[index - 1] ? 'L' : 'M'}${spot}`).join('')
    const marked = spots.length > MOST_MARKERS ? [] : spots.filter(Boolean)
    return stroke(names.indexOf(series.name), series, path, marked)
  }

  function drawRule(rule: (typeof rules)[number]): string[] {
    const line = (d: string): string => element('path', { class: 'rule', 'stroke-dasharray': '2 3', d })
    const label = (place: object): string => text(rule.label, { class: 'muted halo', ...place })
    if (isValue(rule.y)) {
      return [line(`M${left} ${y.at(rule.y)}H${right}`), label({ x: left + 4, y: y.at(rule.y) - 5 })]
    }
    if (!isValue(rule.x)) return []
    const at = x.at(rule.x)
    // Lines mostly rise to the right, so the upper left is the emptier side.
    const fitsLeft = at - left > rule.label.length * CHARACTER_WIDTH
    const side = fitsLeft ? { x: at - 5, 'text-anchor': 'end' } : { x: at + 5 }
    return [line(`M${at} ${top}V${bottom}`), label({ ...side, y: top + 14 })]
  }

  return [
    text(panel.title, { class: 'heading', x: left, y: 22 }),
    ...y.ticks.flatMap((tick) => [
      element('path', { class: 'grid', d: `M${left} ${tick.at}H${right}` }),
      text(tick.text, { class: 'muted', 'text-anchor': 'end', x: left - 8, y: tick.at + 4 }),
    ]),
    ...x.ticks.flatMap((tick) => [
      element('path', { class: 'rule', d: `M${tick.at} ${bottom}v4` }),
      text(tick.text, { ...centred, x: tick.at, y: bottom + 18 }),
    ]),
    element('path', { class: 'rule', d: `M${left} ${bottom}H${right}` }),
    text(panel.x.label, { ...centred, x: (left + right) / 2, y: bottom + 36 }),
    text(panel.y.label, { ...centred, transform: `translate(9 ${(top + bottom) / 2}) rotate(-90)` }),
    ...panel.series.toSorted((a, b) => Number(!!a.bold) - Number(!!b.bold)).map(drawSeries),
    ...rules.flatMap(drawRule),
  ]
}

function isValue(value: number | undefined): value is number {
  return Number.isFinite(value)
}
