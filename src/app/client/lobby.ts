/** The first screen. One press opens a table or accepts an invitation, and a refusal says what is still possible. */

import { MAX_NAME_LENGTH, SEATS } from '../protocol.js'
import type { Failure } from './api.js'
import { showCards } from './cards.js'
import { find, onPress, setEnabled, setText } from './dom.js'
import { explain } from './explain.js'
import { notice } from './notice.js'
import { callAsGuest, playerName, startSession } from './session.js'
import { tableList } from './table-list.js'

const REFRESH_MS = 4000

export function lobby(enter: (id: string) => void) {
  const root = find('#lobby')
  const name = find<HTMLInputElement>('#name')
  const play = find('#play')
  const host = find('#host')
  const refusal = notice(find('#lobby-notice'))
  const showTables = tableList((id) => start({ id }))
  let invitedTo: string | undefined
  let refresher: number | undefined
  let starting = false
  // The first session is started once: two at a time would leave the page with either cookie.
  let greeted: Promise<unknown> | undefined

  const refuse = (failure: Failure) => refusal.show(explain(failure), { waitMs: failure.retryAfterMs })

  async function refresh() {
    window.clearTimeout(refresher)
    greeted ??= startSession().then((session) => {
      if (session.ok) name.placeholder = session.reply.name
    })
    await greeted
    const outcome = document.hidden ? undefined : await callAsGuest('GET /api/tables')
    if (outcome?.ok) showTables(outcome.reply)
    const waitMs = Math.max(REFRESH_MS, (outcome?.ok === false && outcome.retryAfterMs) || 0)
    window.clearTimeout(refresher)
    if (!root.hidden) refresher = window.setTimeout(refresh, waitMs)
  }

  async function tableFor(wish: { id: string } | { bots: number }) {
    await greeted
    const session = await startSession(name.value.trim())
    if (!session.ok) return session
    playerName.set(name.value.trim())
    return 'id' in wish ? { ok: true as const, reply: wish } : callAsGuest('POST /api/tables', { body: wish })
  }

  async function start(wish: { id: string } | { bots: number }) {
    if (starting) return
    starting = true
    for (const button of [play, host]) setEnabled(button, false)
    const outcome = await tableFor(wish)
    starting = false
    for (const button of [play, host]) setEnabled(button, true)
    if (outcome.ok) return enter(outcome.reply.id)
    refuse(outcome)
    find('#lobby-notice').scrollIntoView({ block: 'nearest' })
    if (outcome.gates.includes('tables')) refresh()
  }

  const fan = find('#fan')
  showCards(fan, ['Tc', 'Jd', 'Qs', 'Kh', 'As'])
  fan.querySelectorAll<HTMLElement>('.card').forEach((card, index) => {
    card.style.setProperty('--index', String(index))
  })
  name.maxLength = MAX_NAME_LENGTH
  name.value ||= playerName.get()
  onPress(host, () => start({ bots: 0 }))
  find('#start').addEventListener('submit', (event) => {
    event.preventDefault()
    start(invitedTo ? { id: invitedTo } : { bots: SEATS - 1 })
  })

  return {
    refuse,
    show(invitation?: string): void {
      invitedTo = invitation
      document.title = 'Spillway Poker'
      setText(find('#headline'), invitedTo ? 'You’re invited.' : 'Pull up a chair.')
      setText(play, invitedTo ? 'Take a seat' : 'Play against bots')
      host.hidden = !!invitedTo
      if (root.hidden) {
        root.hidden = false
        find('#headline').focus()
      }
      refresh()
    },
    hide(): void {
      root.hidden = true
      window.clearTimeout(refresher)
      refusal.clear()
    },
  }
}
