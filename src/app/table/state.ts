// A table is plain JSON, with every clock written down as a moment, so any host can store it and wake it later.

import { type HandResult, SEATS, type TableSummary } from '../protocol.js'
import type { Random } from '../rules/cards.js'
import type { Hand, Player } from '../rules/hand.js'

export const DEFAULT_TIMING = {
  /** To act, before the table checks or folds for you. */
  actionMs: 15_000,
  /** A bot's pause before it moves. */
  botMs: 900,
  /** Between hands. A hand that was not shown down gets half, and the first a quarter. */
  pauseMs: 5000,
  /** A seat is kept this long without a socket, and a table this long without a person. */
  graceMs: 30_000,
  /** A seat is kept this long without a move, so that an open tab cannot hold a table for ever. */
  idleMs: 600_000,
}
export type Timing = typeof DEFAULT_TIMING

export type Guest = { id: string; name: string }

export type Seat = Guest & {
  bot: boolean
  stack: number
  dealtIn: boolean
  /** Turns in a row that the clock played. */
  timeouts: number
  activeAt: number
  /** Since when the player has had no socket. */
  awayAt: number | null
}

export type Table = {
  version: 1
  id: string
  name: string
  timing: Timing
  /** Bots wanted, room permitting. */
  bots: number
  seats: (Seat | null)[]
  hand: Hand | null
  lastResult: HandResult | null
  button: number
  /** Counts the turns ever given. */
  turn: number
  /** When the game moves on by itself: the end of a turn, or of the pause before a deal. */
  dueAt: number | null
  /** Since when no person has been seated. */
  emptyAt: number | null
  closed: boolean
}

/** All that a step knows of the outside. */
export type World = { now: number; random: Random }

const PLACES = ['Amber', 'Birch', 'Cedar', 'Copper', 'Granite', 'Heron', 'Maple', 'Otter', 'Slate', 'Willow']
const WATERS = ['Basin', 'Brook', 'Creek', 'Delta', 'Falls', 'Ford', 'Lock', 'Rapids', 'Spring', 'Weir']

export function newTable(id: string, bots: number, timing: Timing, { now, random }: World): Table {
  return {
    version: 1,
    id,
    name: `${PLACES[random(PLACES.length)]} ${WATERS[random(WATERS.length)]}`,
    timing,
    bots,
    seats: Array.from({ length: SEATS }, () => null),
    hand: null,
    lastResult: null,
    button: random(SEATS),
    turn: 0,
    dueAt: null,
    emptyAt: now,
    closed: false,
  }
}

export const occupants = (table: Table): Seat[] => table.seats.filter((seat) => seat !== null)
export const people = (table: Table): Seat[] => occupants(table).filter((seat) => !seat.bot)
export const seatOf = (table: Table, id: string): number => table.seats.findIndex((seat) => seat?.id === id)
export const isSittingOut = (seat: Seat): boolean => seat.timeouts >= 2

/** The seat's part in the current hand. Whoever sat down since the deal has none, even if they only just left. */
export const playerIn = (table: Table, seat: Seat): Player | undefined =>
  seat.dealtIn ? table.hand?.players.find((player) => player.id === seat.id) : undefined

export const isBroke = (table: Table, seat: Seat): boolean =>
  seat.stack === 0 && (table.hand?.result !== null || !playerIn(table, seat))

export function summarise(table: Table): TableSummary {
  const count = people(table).length
  return { id: table.id, name: table.name, people: count, bots: Math.min(table.bots, SEATS - count) }
}
