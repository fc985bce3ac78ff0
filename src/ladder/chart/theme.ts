// The chart brings its own background, so it can be read on any page, and follows the reader's light or dark
// scheme. Series differ in shape as well as in colour.

import { element } from './svg.js'

const LIGHT = {
  paper: '#ffffff',
  ink: '#1f2328',
  muted: '#59636e',
  grid: '#dfe4ea',
  series: ['#0969da', '#d1242f', '#1a7f37', '#bf8700', '#8250df', '#0a8f9b', '#d6409f', '#6e7781'],
}
const DARK: typeof LIGHT = {
  paper: '#0d1117',
  ink: '#e6edf3',
  muted: '#9198a1',
  grid: '#2a313c',
  series: ['#58a6ff', '#ff7b72', '#3fb950', '#e3b341', '#bc8cff', '#39c5cf', '#f778ba', '#9198a1'],
}

const MARKERS = [
  'm-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0',
  'm-3-3h6v6h-6z',
  'm0-4.2 4 7h-8z',
  'm0-4.4 4.4 4.4-4.4 4.4-4.4-4.4z',
  'm0 4.2 4-7h-8z',
]

function colours({ paper, ink, muted, grid, series }: typeof LIGHT): string {
  const lines = series.map((colour, index) => `.s${index}{color:${colour}}`).join('')
  return `.paper{fill:${paper};stroke:${grid}}text{fill:${ink}}.muted{fill:${muted}}.grid{stroke:${grid}}.rule{stroke:${muted}}.halo{stroke:${paper}}${lines}`
}

export const stylesheet = element(
  'style',
  {},
  'text{font:12px system-ui,-apple-system,"Segoe UI",Helvetica,Arial,sans-serif}',
  '.title{font-size:16px;font-weight:600}.heading{font-size:13px;font-weight:600}',
  '.halo{stroke-width:3px;paint-order:stroke}',
  colours(LIGHT),
  `@media(prefers-color-scheme:dark){${colours(DARK)}}`,
)

export interface Look {
  /** A heavier line, drawn over the others. */
  bold?: boolean
  /** A dashed line without markers, for a reference such as a ceiling. */
  dashed?: boolean
}

/** The line along `path` of the series numbered `index`, with a marker at each of `spots` ("x y"). */
export function stroke(index: number, { bold, dashed }: Look, path: string, spots: string[]): string {
  const markers = dashed ? [] : spots.map((spot) => `M${spot}${MARKERS[index % MARKERS.length]}`)
  return element(
    'g',
    { class: `s${index % LIGHT.series.length}` },
    element('path', {
      d: path,
      fill: 'none',
      stroke: 'currentColor',
      'stroke-width': bold ? 3 : 1.6,
      'stroke-linejoin': 'round',
      'stroke-dasharray': dashed ? '5 4' : undefined,
    }),
    element('path', { d: markers.join(''), fill: 'currentColor' }),
  )
}
