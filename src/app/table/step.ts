// The table as one pure function. It owns no timer: `wakeAt` says when to call again, so a Node timer and a
// Durable Object's single alarm run it alike. Waking early, late or twice does no harm.

import { BUY_IN, type ClientMessage, type PlayError } from '../protocol.js'
import { actor, forfeit, play } from '../rules/hand.js'
import { canDeal, follow, freeSeat, moveOn, newSeat, seatBots } from './dealer.js'
import {
  type Guest,
  isBroke,
  occupants,
  people,
  playerIn,
  type Seat,
  seatOf,
  type Table,
  type World,
} from './state.js'

export type Command = Exclude<ClientMessage, { type: 'ping' }>

export type TableEvent =
  | { type: 'wake' }
  | { type: 'join'; guest: Guest; connected: boolean }
  | { type: 'presence'; player: string; connected: boolean }
  | { type: 'command'; player: string; command: Command }

export type Rejection = { code: PlayError; detail: string }

/** A rejected event leaves `table` as it was. `wakeAt` is `null` only once the table has closed. */
export type Step = { table: Table; wakeAt: number | null; rejection?: Rejection }

export function step(before: Table, event: TableEvent, world: World): Step {
  // Hands and results are never changed in place, so the copy can share them.
  const table = { ...before, seats: before.seats.map((seat) => seat && { ...seat }) }
  const rejection = table.closed ? reject('not_seated', 'This table has closed.') : apply(table, event, world)
  if (rejection) return { table: before, wakeAt: wakeAt(before), rejection }
  const { now } = world
  table.emptyAt = people(table).length > 0 ? null : (table.emptyAt ?? now)
  if (table.emptyAt === null) seatBots(table, now)
  if (table.dueAt === null && canDeal(table)) table.dueAt = now + table.timing.pauseMs / 4
  return { table, wakeAt: wakeAt(table) }
}

export function wakeAt(table: Table): number | null {
  if (table.closed) return null
  return Math.min(
    table.dueAt ?? Infinity,
    closesAt(table),
    ...people(table).map((seat) => evictedAt(table, seat)),
  )
}

const closesAt = (table: Table): number => (table.emptyAt ?? Infinity) + table.timing.graceMs
const evictedAt = ({ timing }: Table, seat: Seat): number =>
  Math.min((seat.awayAt ?? Infinity) + timing.graceMs, seat.activeAt + timing.idleMs)
const reject = (code: Rejection['code'], detail: string): Rejection => ({ code, detail })

function apply(table: Table, event: TableEvent, world: World): Rejection | undefined {
  const { now } = world
  if (event.type === 'wake') {
    for (const seat of people(table)) if (evictedAt(table, seat) <= now) vacate(table, seat, now)
    if (table.dueAt !== null && table.dueAt <= now) moveOn(table, world)
    table.closed = closesAt(table) <= now
    return
  }
  if (event.type === 'join') return join(table, event.guest, event.connected, now)
  const seat = table.seats[seatOf(table, event.player)]
  if (!seat) return reject('not_seated', 'You are only watching. Take a seat to play.')
  if (event.type === 'command') return obey(table, seat, event.command, now)
  seat.awayAt = event.connected ? null : (seat.awayAt ?? now)
}

function join(table: Table, guest: Guest, connected: boolean, now: number): Rejection | undefined {
  const held = table.seats[seatOf(table, guest.id)]
  if (held) {
    held.name = guest.name
    return
  }
  if (freeSeat(table) === undefined) {
    const bots = occupants(table).filter((seat) => seat.bot)
    const leaving = bots.find((bot) => playerIn(table, bot)?.folded !== false) ?? bots[0]
    if (leaving) vacate(table, leaving, now)
  }
  const seat = freeSeat(table)
  if (seat === undefined) return reject('not_seated', 'Every seat is taken.')
  table.seats[seat] = { ...newSeat(guest.id, guest.name, false, now), awayAt: connected ? null : now }
}

function obey(table: Table, seat: Seat, command: Command, now: number): Rejection | undefined {
  seat.activeAt = now
  seat.timeouts = 0
  if (command.type === 'leave') vacate(table, seat, now)
  if (command.type === 'rebuy') {
    if (!isBroke(table, seat)) return reject('illegal_move', 'You can rebuy once you are out of chips.')
    seat.stack = BUY_IN
  }
  if (command.type === 'act') {
    const { hand } = table
    if (!hand || actor(hand)?.id !== seat.id) return reject('out_of_turn', 'It is not your turn.')
    if (command.turn !== table.turn) return reject('out_of_turn', 'That turn has passed.')
    const next = play(hand, command)
    if (typeof next === 'string') return reject('illegal_move', next)
    follow(table, next, now)
  }
}

function vacate(table: Table, seat: Seat, now: number): void {
  table.seats[seatOf(table, seat.id)] = null
  if (table.hand) follow(table, forfeit(table.hand, seat.id), now, { moved: false })
}
