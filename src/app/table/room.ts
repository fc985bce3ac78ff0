// A table and the sockets around it. Every change is handed to the host before anyone is told of it, and a room
// keeps nothing but its table, so a host may forget it between events and build it again.

import { CLOSE, type ServerMessage } from '../protocol.js'
import { secureRandom } from '../rules/cards.js'
import { parseMessage } from './messages.js'
import { type Guest, seatOf, type Table } from './state.js'
import { type Rejection, step, type TableEvent } from './step.js'
import { viewOf } from './view.js'

export interface Viewer {
  player: string
  send(message: ServerMessage): void
  close(code: number, reason: string): void
}

/** What a room needs from its host. */
export interface Venue {
  now(): number
  /** The sockets that are open now. */
  viewers(): Viewer[]
  /** Keep this table, and call `wake` at `wakeAt`. With `null` the table has closed: let go of it and its permit. */
  keep(table: Table, wakeAt: number | null): void
}

const TOLERATED_REFUSALS = 50
/** Every move is sent to every viewer, so their number bounds what a move costs. */
const MOST_VIEWERS = 50

export const dismiss = (viewer: Viewer): void => viewer.close(CLOSE.tableClosed, 'This table has closed.')

/** Answers a message that was over the rate. `refusals` counts the socket's so far: refusing is not free either. */
export function slowDown(viewer: Viewer, refusals: number, retryAfterMs: number | undefined): void {
  if (refusals > TOLERATED_REFUSALS) viewer.close(CLOSE.tooManyMessages, 'Too many messages.')
  else
    viewer.send({
      type: 'error',
      code: 'rate_limited',
      detail: 'Too many messages; slow down.',
      retryAfterMs,
    })
}

export class Room {
  constructor(
    public table: Table,
    private readonly venue: Venue,
  ) {}

  wake(): void {
    this.apply({ type: 'wake' })
  }

  /** The guest's seat, or `null` if people have them all. */
  join(guest: Guest): number | null {
    const rejection = this.apply({ type: 'join', guest, connected: this.isConnected(guest.id) })
    return rejection ? null : seatOf(this.table, guest.id)
  }

  /** Call it once the viewer is among `viewers()`. */
  entered(viewer: Viewer): void {
    const away = this.table.seats[seatOf(this.table, viewer.player)]?.awayAt != null
    if (this.venue.viewers().length > MOST_VIEWERS && !away) {
      viewer.close(CLOSE.tooManyWatchers, 'Too many people are watching this table.')
      return
    }
    const onlyWatching = this.apply({ type: 'presence', player: viewer.player, connected: true })
    if (onlyWatching) this.show(viewer)
  }

  /** Call it once the viewer is no longer among `viewers()`. */
  left({ player }: Pick<Viewer, 'player'>): void {
    if (!this.isConnected(player)) this.apply({ type: 'presence', player, connected: false })
  }

  receive(viewer: Viewer, data: unknown): void {
    const message = parseMessage(data)
    if (typeof message === 'string') viewer.send({ type: 'error', code: 'bad_message', detail: message })
    else if (message.type === 'ping') viewer.send({ type: 'pong' })
    else {
      const rejection = this.apply({ type: 'command', player: viewer.player, command: message })
      if (rejection) viewer.send({ type: 'error', ...rejection })
    }
  }

  private apply(event: TableEvent): Rejection | undefined {
    const { table, wakeAt, rejection } = step(this.table, event, {
      now: this.venue.now(),
      random: secureRandom,
    })
    if (rejection) return rejection
    this.table = table
    this.venue.keep(table, wakeAt)
    for (const viewer of this.venue.viewers()) {
      if (table.closed) dismiss(viewer)
      else this.show(viewer)
    }
  }

  private show(viewer: Viewer): void {
    viewer.send({ type: 'table', table: viewOf(this.table, viewer.player, this.venue.now()) })
  }

  private isConnected(player: string): boolean {
    return this.venue.viewers().some((viewer) => viewer.player === player)
  }
}
