/** A minute of stacked bars, newest on the right, scaled to a round number that the chart states. */

import { element, setText, svgElement } from './dom.js'
import { whole } from './format.js'
import { type Series, type Span, total, WINDOW_MS } from './rates.js'

const SIZE = 600
const GAP = 2

function roundScale(highest: number): number {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(highest, 1)))
  const steps = [1, 2, 3, 4, 5, 6, 8, 10].map((step) => step * magnitude)
  return Math.max(5, steps.find((step) => step >= highest) ?? highest)
}

export function chart(host: HTMLElement) {
  const scaleLabel = element('span')
  const plot = svgElement('svg', { viewBox: `0 0 ${SIZE} ${SIZE}`, preserveAspectRatio: 'none' })
  host.setAttribute('role', 'img')
  host.append(scaleLabel, plot)

  return (spans: Span[], stack: Series[]): void => {
    const highest = Math.max(0, ...spans.map(({ perSecond }) => total(perSecond)))
    const scale = roundScale(highest)
    const nowMs = spans.at(-1)?.toMs ?? 0
    const x = (ms: number) => SIZE * (1 - (nowMs - ms) / WINDOW_MS)
    const height = (rate = 0) => (SIZE * rate) / scale

    const layers = stack.map((series, level) => {
      const bars = spans.map(({ fromMs, toMs, perSecond }) => {
        const floor = stack.slice(0, level).reduce((y, below) => y - height(perSecond[below]), SIZE)
        return `M${x(fromMs) + GAP} ${floor}v${-height(perSecond[series])}H${x(toMs)}V${floor}z`
      })
      return svgElement('path', { d: bars.join(''), 'data-series': series })
    })
    plot.replaceChildren(...layers)
    setText(scaleLabel, `${whole(scale)}/s`)
    host.setAttribute('aria-label', `The last minute: at most ${whole(highest)} a second`)
  }
}
