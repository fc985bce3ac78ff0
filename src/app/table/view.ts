// The only way a table reaches a client. A view is built field by field, and holds no card that its viewer
// may not see and no player's id.

import type { HandView, SeatView, Street, TableView } from '../protocol.js'
import { actor, type Hand, legalMoves } from '../rules/hand.js'
import { isBroke, isSittingOut, playerIn, type Seat, seatOf, type Table } from './state.js'

const STREETS: Record<number, Street> = { 3: 'flop', 4: 'turn', 5: 'river' }

export const potOf = (hand: Hand): number => hand.players.reduce((sum, player) => sum + player.committed, 0)

export function viewOf(table: Table, viewer: string, now: number): TableView {
  const { hand } = table
  const seat = seatOf(table, viewer)
  const own = table.seats[seat]
  const acting = hand && actor(hand)
  const legal = hand && acting?.id === viewer ? legalMoves(hand, acting) : null
  return {
    id: table.id,
    name: table.name,
    seats: table.seats.map((occupant) => occupant && seatView(table, occupant, viewer, now)),
    you: own ? { seat, canRebuy: isBroke(table, own), legal } : null,
    hand: hand && handView(table, hand, now),
    lastResult: table.lastResult,
  }
}

function seatView(table: Table, seat: Seat, viewer: string, now: number): SeatView {
  const player = playerIn(table, seat)
  const shownDown = table.hand?.result?.shown.some((shown) => shown.seat === player?.seat)
  return {
    name: seat.name,
    bot: seat.bot,
    stack: seat.stack,
    bet: player?.bet ?? 0,
    status: statusOf(table, seat),
    cards: player && (seat.id === viewer || shownDown) ? player.cards : null,
    lastAction: player?.lastAction ?? null,
    graceLeftMs: seat.awayAt === null ? null : left(seat.awayAt + table.timing.graceMs, now),
  }
}

function statusOf(table: Table, seat: Seat): SeatView['status'] {
  const player = playerIn(table, seat)
  if (isBroke(table, seat)) return 'broke'
  if (player && !player.folded) return seat.stack === 0 ? 'all-in' : 'playing'
  if (isSittingOut(seat)) return 'sitting-out'
  return player ? 'folded' : 'waiting'
}

function handView(table: Table, hand: Hand, now: number): HandView {
  const acting = actor(hand)
  const { actionMs, botMs } = table.timing
  return {
    number: hand.number,
    street: STREETS[hand.revealed] ?? 'preflop',
    button: hand.button,
    board: hand.community.slice(0, hand.revealed),
    pot: potOf(hand),
    turn: acting && {
      id: table.turn,
      seat: acting.seat,
      leftMs: left(table.dueAt ?? now, now),
      totalMs: table.seats[acting.seat]?.bot ? botMs : actionMs,
    },
  }
}

const left = (until: number, now: number): number => Math.max(0, Math.round(until - now))
