/** The game's page. The address decides the screen: `/` is the lobby, and `/tables/:id` a table or its invitation. */

import { lobby } from './lobby.js'
import { room } from './room.js'
import { currentTable } from './session.js'

const lobbyScreen = lobby((id) => go(id))
const roomScreen = room({
  onLeave: () => go(),
  onTableClosed() {
    history.replaceState(null, '', '/')
    show()
    lobbyScreen.refuse({ ok: false, code: 'no_such_table', gates: [] })
  },
})

const tableInAddress = () => location.pathname.match(/^\/tables\/([^/]+)/)?.[1]

function show(seatedAt?: string) {
  roomScreen.hide()
  currentTable.set(seatedAt ?? '')
  if (!seatedAt) return lobbyScreen.show(tableInAddress())
  lobbyScreen.hide()
  roomScreen.show(seatedAt)
}

function go(id?: string) {
  if (id !== tableInAddress()) history.pushState(null, '', id ? `/tables/${id}` : '/')
  show(id)
}

window.addEventListener('popstate', () => show())
show(tableInAddress() === currentTable.get() ? currentTable.get() : undefined)
