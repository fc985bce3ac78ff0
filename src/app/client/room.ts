/** The table screen: joins its parts to one connection. */

import { BIG_BLIND, SEATS, type ServerMessage, SMALL_BLIND, type TableView } from '../protocol.js'
import { type Connection, connect } from './connection.js'
import { controls } from './controls.js'
import { find, onPress, setText } from './dom.js'
import { explain } from './explain.js'
import { felt } from './felt.js'
import { handHistory } from './history.js'
import { invite } from './invite.js'
import { notice } from './notice.js'
import { odds } from './odds.js'
import { callAsGuest } from './session.js'
import { story } from './story.js'

const EMPTY: TableView = {
  id: '',
  name: 'Table',
  seats: Array(SEATS).fill(null),
  you: null,
  hand: null,
  lastResult: null,
}

export function room(events: { onLeave(): void; onTableClosed(): void }) {
  const root = find('#room')
  const trouble = notice(find('#room-notice'))
  const table = felt()
  const moves = controls((message) => connection?.send(message), takeSeat)
  const chances = odds()
  const log = handHistory()
  let connection: Connection | undefined
  let latest: TableView | undefined
  let gap = false

  async function takeSeat() {
    const seat = await callAsGuest('POST /api/tables/:id/seats', { id: latest?.id })
    if (!seat.ok) moves.rejected(explain(seat))
  }

  function draw(view: TableView) {
    document.title = `${view.you?.legal ? 'Your turn' : view.name} · Spillway Poker`
    setText(find('#table-name'), view.name)
    const blinds = `Blinds ${SMALL_BLIND}/${BIG_BLIND}`
    setText(find('#hand-number'), view.hand ? `${blinds} · Hand ${view.hand.number}` : blinds)
    table.render(view)
  }

  function onMessage(message: ServerMessage) {
    if (message.type === 'error') moves.rejected(message.detail)
    if (message.type !== 'table') return
    if (!latest) chances.loadAllowance()
    trouble.clear()
    draw(message.table)
    moves.render(message.table)
    chances.render(message.table)
    log.add(story(latest, message.table, { gap }))
    latest = message.table
    gap = false
  }

  function freeze() {
    table.freeze()
    moves.render()
    chances.render()
  }

  invite()
  onPress(find('#leave'), events.onLeave)
  root.addEventListener('keydown', (event) => {
    const typing = event.target instanceof HTMLInputElement && event.target.type !== 'range'
    if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return
    root.querySelector<HTMLElement>(`[data-key="${CSS.escape(event.key.toUpperCase())}"]`)?.click()
  })

  return {
    show(id: string): void {
      latest = undefined
      log.clear()
      draw(EMPTY)
      freeze()
      root.hidden = false
      root.focus()
      window.scrollTo(0, 0)
      connection = connect(id, {
        onMessage,
        onTableClosed: events.onTableClosed,
        onWaiting(waitMs, failure) {
          gap = true
          freeze()
          const message = failure
            ? explain(failure)
            : 'The connection dropped. Your seat is kept for a while.'
          trouble.show(message, { waitMs, lead: 'Trying again in', ended: 'Trying again' })
        },
      })
    },
    hide(): void {
      connection?.leave()
      connection = undefined
      trouble.clear()
      freeze()
      root.hidden = true
    },
  }
}
