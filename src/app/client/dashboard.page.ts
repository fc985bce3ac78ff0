/** The dashboard. It has one request out at a time, and keeps its last picture, marked as old, when the feed stops. */

import type { ServerStats } from '../protocol.js'
import { call } from './api.js'
import { find, onPress, setText } from './dom.js'
import { duration, whole } from './format.js'
import { gateCard } from './gate-card.js'
import { refusedIn, spansOf, withReading } from './rates.js'

const POLL_MS = 1000
/** The headline looks this many readings back, so that it does not flicker. */
const RECENT = 3

const cards = new Map<string, ReturnType<typeof gateCard>>()
const pause = find('#pause')
let readings: ServerStats[] = []
let paused = false

function verdict(tone: string, headline: string, summary: string) {
  find('#verdict').dataset.tone = tone
  setText(find('#headline'), headline)
  setText(find('#summary'), summary)
}

function draw({ gates, uptimeMs }: ServerStats) {
  const refusing: string[] = []
  let shedding = false
  let perSecond = 0
  for (const gate of gates) {
    const spans = spansOf(readings, gate.name)
    const card = cards.get(gate.name) ?? gateCard(find(`#${gate.kind} .gates`))
    cards.set(gate.name, card)
    card(gate, spans)
    perSecond += refusedIn(spans.at(-1)?.perSecond ?? {})
    const recent = spans.slice(-RECENT).map((span) => span.perSecond)
    if (recent.some(refusedIn)) refusing.push(gate.name)
    shedding ||= recent.some((rates) => rates.server_busy || rates.server_full || rates.request_timeout)
  }

  const names = new Intl.ListFormat('en').format(refusing)
  const summary = `${whole(perSecond)} refused a second, by ${names}`
  if (shedding) verdict('shedding', 'Shedding load', summary)
  else if (refusing.length) verdict('limiting', 'Holding callers to their limits', summary)
  else verdict('calm', 'Refusing nobody', `Up for ${duration(uptimeMs)}`)
}

async function poll() {
  const startedAt = performance.now()
  const outcome = await call('GET /api/stats')
  if (outcome.ok) readings = withReading(readings, outcome.reply)
  if (paused) verdict('', 'Paused', 'Readings are still being collected')
  else if (outcome.ok) draw(outcome.reply)
  else verdict('', 'No answer from the server', 'These are the last readings. Still trying.')
  window.setTimeout(poll, Math.max(POLL_MS / 2, POLL_MS - (performance.now() - startedAt)))
}

onPress(pause, () => {
  paused = !paused
  setText(pause, paused ? 'Resume' : 'Pause')
})
poll()
