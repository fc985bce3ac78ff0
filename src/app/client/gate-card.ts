/** One gate on the dashboard: its use against its bound, its peak, and what it admits and refuses, by reason. */

import type { GateStats } from '../protocol.js'
import { chart } from './chart.js'
import { element, find, setText } from './dom.js'
import { whole } from './format.js'
import { countsOf, refusedIn, type Span, seriesOf, total } from './rates.js'

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 })

function legendRow(series: string, perSecond = 0, count = 0): HTMLElement {
  const rate = element('strong', '', `${whole(perSecond)}/s`)
  const row = element(
    'li',
    '',
    element('span', '', series),
    rate,
    element('span', 'muted', `${compact.format(count)} in all`),
  )
  row.dataset.series = series
  return row
}

export function gateCard(host: HTMLElement) {
  const root = find('.gate', document.importNode(find<HTMLTemplateElement>('#gate').content, true))
  const part = (name: string) => find(`[data-part="${name}"]`, root)
  const meter = part('meter')
  const drawChart = chart(part('chart'))
  host.append(root)

  function drawUse({ max, active, peak, waiting, policy }: GateStats, spans: Span[]) {
    meter.hidden = max === null
    part('use').title = `Limit: ${policy}`
    if (max === null) {
      setText(part('use'), policy)
      setText(part('peak'), `peak ${whole(Math.max(0, ...spans.map(({ perSecond }) => total(perSecond))))}/s`)
      return
    }
    const share = (count: number) => `${count >= max ? 100 : (100 * count) / max}%`
    setText(part('use'), `${whole(active)} of ${whole(max)}`)
    setText(part('peak'), `${waiting ? `${whole(waiting)} waiting · ` : ''}peak ${whole(peak)}`)
    meter.style.setProperty('--used', share(active))
    meter.style.setProperty('--peak', share(peak))
    meter.toggleAttribute('data-full', active >= max)
  }

  return (gate: GateStats, spans: Span[]): void => {
    const counts = countsOf(gate)
    const stack = seriesOf(counts)
    const now = spans.at(-1)?.perSecond ?? {}
    const rows = stack.map((series) => legendRow(series, now[series], counts[series]))
    root.dataset.gate = gate.name
    root.toggleAttribute('data-refusing', refusedIn(now) > 0)
    setText(part('label'), gate.label)
    setText(part('name'), gate.name)
    drawUse(gate, spans)
    drawChart(spans, stack)
    part('legend').replaceChildren(...rows, ...(rows.length === 1 ? [legendRow('refused')] : []))
  }
}
