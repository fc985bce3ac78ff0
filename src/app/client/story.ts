/** The server sends states, not events. This tells what happened between two of them, in words. */

import type { Card, HandResult, SeatView, TableView } from '../protocol.js'
import { whole } from './format.js'

export type Line = { kind: 'hand' | 'street' | 'move' | 'win'; text: string; cards?: Card[] }

const STREETS = [
  { name: 'Flop', from: 0, to: 3 },
  { name: 'Turn', from: 3, to: 4 },
  { name: 'River', from: 4, to: 5 },
]

export const highestBet = (table: TableView): number => Math.max(...table.seats.map((seat) => seat?.bet ?? 0))

export const inHand = (seat: SeatView | null | undefined): boolean =>
  seat?.status === 'playing' || seat?.status === 'all-in'

export const resultOnShow = ({ hand, lastResult }: TableView): HandResult | null =>
  hand && lastResult?.hand === hand.number ? lastResult : null

/** One sentence for each pot. */
export function winnings({ pots }: HandResult): string[] {
  return pots.map(({ amount, winners }, index) => {
    const names = new Intl.ListFormat('en').format(winners.map(({ name }) => name))
    const pot = pots.length === 1 ? '' : index === 0 ? 'the main pot, ' : 'a side pot, '
    return `${names} ${winners.length > 1 ? 'split' : 'wins'} ${pot}${whole(amount)}`
  })
}

/** Those who gave up their seats while they held cards. */
function leavers(before: TableView, after: TableView): string[] {
  return before.seats.flatMap((was, index) => {
    const now = after.seats[index]
    return was && inHand(was) && (!now || now.status === 'waiting') ? [`${was.name} leaves`] : []
  })
}

/** A move that ends a street leaves no `lastAction` behind, so a check or a call is told from what was owed. */
function move(before: TableView, after: TableView): string | undefined {
  const turn = before.hand?.turn
  if (!turn || turn.id === after.hand?.turn?.id) return
  const was = before.seats[turn.seat]
  const now = after.seats[turn.seat]
  if (!was || now?.name !== was.name) return
  if (now.status === 'folded' || now.status === 'sitting-out') return `${was.name} folds`
  const allIn = (paid: number) => (paid === was.stack ? ', all in' : '')
  if (now.bet > highestBet(before)) {
    return `${was.name} ${now.lastAction === 'bet' ? 'bets' : 'raises to'} ${whole(now.bet)}${allIn(now.bet - was.bet)}`
  }
  const owed = Math.min(highestBet(before) - was.bet, was.stack)
  return owed > 0 ? `${was.name} calls ${whole(owed)}${allIn(owed)}` : `${was.name} checks`
}

/** With `gap`, states between the two may have been missed, so no move can be told from them. */
export function story(before: TableView | undefined, after: TableView, { gap = false } = {}): Line[] {
  const { hand, you, lastResult } = after
  const lines: Line[] = []
  const sameHand = before?.hand && before.hand.number === hand?.number ? before : undefined

  if (hand && !sameHand) {
    lines.push({ kind: 'hand', text: `Hand ${hand.number}` })
    const cards = you && after.seats[you.seat]?.cards
    if (cards) lines.push({ kind: 'move', text: 'You hold', cards })
  }
  if (sameHand) {
    const left = leavers(sameHand, after)
    // Someone's leaving can end the turn of another, who has then not moved.
    const moved = gap || left.length > 0 ? undefined : move(sameHand, after)
    for (const text of moved ? [moved] : left) lines.push({ kind: 'move', text })
  }

  const seen = sameHand?.hand?.board.length ?? 0
  for (const { name, from, to } of STREETS) {
    if (hand && seen < to && hand.board.length >= to) {
      lines.push({ kind: 'street', text: name, cards: hand.board.slice(from, to) })
    }
  }
  if (before && lastResult && lastResult.hand !== before.lastResult?.hand) {
    const ending: Line[] = [
      ...lastResult.shown.map(({ name, rank }): Line => ({ kind: 'move', text: `${name} shows ${rank}` })),
      ...winnings(lastResult).map((text): Line => ({ kind: 'win', text })),
    ]
    // After a reconnect the result may belong to the hand before this one.
    return resultOnShow(after) ? [...lines, ...ending] : [...ending, ...lines]
  }
  return lines
}
