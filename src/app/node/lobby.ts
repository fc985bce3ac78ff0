// Tables in this process's memory, with one timer each. Every table holds a permit, so the gate bounds these maps.

import { upgradeWebSocket } from '@hono/node-server'
import type { WSEvents } from 'hono/ws'
import { type Gate, limitMessages } from 'hono-spillway'
import type { WebSocket } from 'ws'
import type { TableSummary } from '../protocol.js'
import type { Lobby } from '../server/host.js'
import { dismiss, Room, slowDown, type Viewer } from '../table/room.js'
import { summarise } from '../table/state.js'
import { viewerOn } from './sockets.js'

const LONGEST_TIMER_MS = 2 ** 31 - 1

type Running = { room: Room; viewers: Set<Viewer> }

export function memoryLobby(): Lobby {
  const tables = new Map<string, Running>()
  const summaries = new Map<string, TableSummary>()
  return {
    open(table, permit) {
      const viewers = new Set<Viewer>()
      let timer: NodeJS.Timeout | undefined
      const room: Room = new Room(table, {
        now: Date.now,
        viewers: () => [...viewers],
        keep(latest, wakeAt) {
          clearTimeout(timer)
          if (wakeAt !== null) {
            summaries.set(table.id, summarise(latest))
            timer = setTimeout(() => room.wake(), Math.min(wakeAt - Date.now(), LONGEST_TIMER_MS)).unref()
            return
          }
          tables.delete(table.id)
          summaries.delete(table.id)
          permit.release()
        },
      })
      tables.set(table.id, { room, viewers })
      room.wake()
    },
    list: () => [...summaries.values()],
    has: (id) => tables.has(id),
    join: (id, guest) => tables.get(id)?.room.join(guest),
    connect: (c, id, guest, { messages }) =>
      upgradeWebSocket(
        c,
        attend(() => tables.get(id), guest.id, messages),
      ),
  }
}

/** The table is looked up for each event, since it may close at any moment. */
function attend(find: () => Running | undefined, player: string, messages: Gate): WSEvents {
  let viewer: Viewer
  let refusals = 0
  const events: WSEvents = {
    onOpen(_, { raw }) {
      viewer = viewerOn(raw as WebSocket, player)
      const table = find()
      if (!table) return dismiss(viewer)
      table.viewers.add(viewer)
      table.room.entered(viewer)
    },
    onMessage: ({ data }) => find()?.room.receive(viewer, data),
    onClose() {
      find()?.viewers.delete(viewer)
      find()?.room.left(viewer)
    },
  }
  return limitMessages(messages, events, {
    onRefusal: (_, { retryAfterMs }) => slowDown(viewer, ++refusals, retryAfterMs),
  })
}
