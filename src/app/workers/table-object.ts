// One table as a Durable Object. It stores every change, and its one alarm serves both the game's clocks and the
// renewal of its leases, so it may hibernate or restart between any two events. A closed table leaves nothing behind.
//
// When it breaks: a game goes on while the store or the lobby is away, and the next renewal puts the counts right.

import { DurableObject } from 'cloudflare:workers'
import type { WebSocket } from '@cloudflare/workers-types'
import { type Lease, timeout } from 'hono-spillway'
import { dismiss, Room } from '../table/room.js'
import { type Guest, summarise, type Table } from '../table/state.js'
import { wakeAt } from '../table/step.js'
import { bounds, leases, lobbyObject } from './bindings.js'
import { Line } from './line.js'
import type { Listing } from './lobby-object.js'
import { type Caller, readRecord, type TableRecord, writeRecord } from './table-record.js'

declare const WebSocketPair: new () => { 0: WebSocket; 1: WebSocket }

/** A lease survives two renewals that fail. */
const RENEW_EVERY_MS = Math.min(bounds.tables.leaseMs, bounds.sockets.leaseMs) / 3

export class TableObject extends DurableObject {
  #record = readRecord(this.ctx.storage)
  /** What is stored and what the lobby was last told, as JSON, so that a ping costs neither a write nor a call. */
  #stored = JSON.stringify(this.#record)
  #reported = this.#record && JSON.stringify(listingOf(this.#record))
  /** Calls to other objects go out in order, so the lobby's last word is the latest. */
  #errands: Promise<unknown> = Promise.resolve()

  async open(table: Table, lease: Lease): Promise<void> {
    this.#record = { version: 1, table, lease, callers: [], renewAt: Date.now() + RENEW_EVERY_MS }
    this.#inRoom((room) => room.wake())
    await this.#errands
  }

  exists(): boolean {
    return this.#record !== undefined
  }

  async join(guest: Guest): Promise<number | null | undefined> {
    const seat = this.#inRoom((room) => room.join(guest))
    await this.#errands
    return seat
  }

  fetch(request: Request): Response {
    const caller: Caller = JSON.parse(request.headers.get('Caller') ?? '')
    const { 0: client, 1: server } = new WebSocketPair()
    this.ctx.acceptWebSocket(server)
    const line = Line.begin(server, caller.lease.id, caller.player)
    if (this.#record) {
      this.#record.callers.push(caller)
      this.#inRoom((room) => room.entered(line))
    } else {
      dismiss(line)
      this.#later(() => leases.sockets.release(caller.lease))
    }
    return new Response(null, { status: 101, webSocket: client } as ResponseInit)
  }

  webSocketMessage(socket: WebSocket, data: string | ArrayBuffer): void {
    const line = new Line(socket)
    this.#inRoom((room) => line.admits(data) && room.receive(line, data))
  }

  webSocketClose(socket: WebSocket): void {
    new Line(socket).hangUp()
    this.#inRoom(() => {})
  }

  webSocketError(socket: WebSocket): void {
    this.webSocketClose(socket)
  }

  async alarm(): Promise<void> {
    const record = this.#record
    if (!record) return this.#erase()
    const renewing = record.renewAt <= Date.now()
    if (renewing) {
      record.renewAt = Date.now() + RENEW_EVERY_MS
      this.#reported = undefined
      for (const line of this.#lines()) line.dropIfSilent()
    }
    // The alarm is spent, so it must be set again even if nothing changes.
    this.#stored = ''
    this.#inRoom((room) => (wakeAt(record.table) ?? 0) <= Date.now() && room.wake())
    if (renewing) this.#later(() => this.#record && renew(this.#record))
  }

  #lines(): Line[] {
    return this.ctx
      .getWebSockets()
      .map((socket) => new Line(socket))
      .filter((line) => line.isOpen)
  }

  /** Runs one event, lets go of every socket that has ended, however it did, and stores the result. */
  #inRoom<T>(event: (room: Room) => T): T | undefined {
    const record = this.#record
    if (!record) return undefined
    const room = new Room(record.table, {
      now: Date.now,
      viewers: () => this.#lines(),
      // Nothing leaves an object until the writes of its event are safe, so storing can wait for the event's end.
      keep: (table) => void Object.assign(record, { table }),
    })
    const result = event(room)
    const open = new Set(this.#lines().map(({ id }) => id))
    const gone = record.callers.filter(({ lease }) => !open.has(lease.id))
    record.callers = record.callers.filter(({ lease }) => open.has(lease.id))
    for (const caller of gone) {
      room.left(caller)
      this.#later(() => leases.sockets.release(caller.lease))
    }
    this.#store(record)
    this.#report(record)
    return result
  }

  #store(record: TableRecord): void {
    const dueAt = wakeAt(record.table)
    const json = JSON.stringify(record)
    if (dueAt === null) {
      this.#later(() => leases.tables.release(record.lease))
      void this.#erase()
    } else if (json !== this.#stored) {
      this.#stored = json
      writeRecord(this.ctx.storage, record)
      void this.ctx.storage.setAlarm(Math.min(dueAt, record.renewAt))
    }
  }

  /** The alarm goes with the rest. */
  #erase(): Promise<void> {
    this.#record = undefined
    for (const line of this.#lines()) dismiss(line)
    return this.ctx.storage.deleteAll()
  }

  #report(record: TableRecord): void {
    const listing = listingOf(record)
    if (JSON.stringify(listing) === this.#reported) return
    this.#reported = JSON.stringify(listing)
    this.#later(() => tellLobby({ id: record.table.id, listing }))
  }

  #later(errand: () => unknown): void {
    this.#errands = this.#errands.then(errand).catch(console.error)
  }
}

const tellLobby = timeout(bounds.store.timeoutMs)(
  async ({ id, listing }: { id: string; listing: Listing | null }) =>
    lobbyObject().report(id, listing, bounds.tables.leaseMs),
)

const listingOf = ({ table, callers }: TableRecord) =>
  table.closed ? null : { summary: summarise(table), sockets: callers.length }

/** A lease that ran out and finds no room again is tried at the next renewal. Nobody is thrown out for it. */
const renew = ({ lease, callers }: TableRecord) =>
  Promise.all([leases.tables.renew(lease), ...callers.map((caller) => leases.sockets.renew(caller.lease))])
