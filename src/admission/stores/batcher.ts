// Gathers calls into batches, in order, and sends each at most once. Lanes do not wait for each other.
//
// On an idle lane a batch leaves in a microtask, so that the gates of one request go together. On a busy one it
// leaves when it is full, or at the end of the event loop's turn, so that the requests of that turn go together.
// A call that nobody waits for is dropped, and a batch that nobody waits for gives way, since it may never end.
// While the store answers a lane, its queue is our own backlog and no outage, so those in it get their time again.
//
// On Workers a request can do I/O only for itself, and only while it lives. So only the calls of one tick share a
// batch, unless requests are kept alive. Then the first call of each batch leads: it sends it from its own request.

import type { Clock } from '../core/clock.js'
import { ON_WORKERS } from '../core/runtime.js'
import { type StoreCall, StoreError } from './driver.js'

const MOST_WAITING = 100_000
/** A queue can be long, so it is walked only this often. */
const WALK_EVERY_MS = { least: 10, perCall: 0.001 }

export interface Batched {
  readonly call: StoreCall
  reject(error: unknown): void
  /** Set by the batcher, where a batch needs a leader. */
  lead?(batch: Batched[]): void
}

export interface Sender<Item> {
  readonly mostItems: number
  /** Batches, for each lane. */
  readonly mostInFlight: number
  /** Whether, on Workers, each call's request lives until the call is answered. */
  readonly staysAlive?: boolean
  /** How many of these, from the first, fit in one batch. By default, all. */
  fitting?(items: readonly Item[]): number
  /** Answers the items, or rejects for those that it has not answered. Calls `onReply` when the store replies. */
  send(items: Item[], onReply: () => void): Promise<unknown>
}

interface Lane<Item> {
  readonly name: string
  readonly waiting: Item[]
  inFlight: Item[][]
  isScheduled: boolean
  walkAt: number
}

/** On Workers, nothing abandons the call of a request that has died. */
export const isAwaited = ({ call }: Pick<Batched, 'call'>): boolean =>
  !call.abandoned && (!ON_WORKERS || call.remainingMs > 0)

function isKept({ call, reject }: Batched): boolean {
  if (call.abandoned) reject(undefined)
  return !call.abandoned
}

export class Batcher<Item extends Batched> {
  readonly #lanes = new Map<string, Lane<Item>>()

  constructor(
    readonly sender: Sender<Item>,
    readonly clock: Clock,
  ) {}

  add(item: Item, name = ''): void {
    const busy = this.#lanes.get(name)
    const lane = busy ?? { name, waiting: [], inFlight: [], isScheduled: false, walkAt: -Infinity }
    if (lane.waiting.length >= MOST_WAITING)
      return item.reject(new StoreError('too many calls are waiting for the store', 'backlog'))
    const isFull = lane.waiting.push(item) === this.sender.mostItems
    if (!busy) this.#lanes.set(name, lane)
    if (ON_WORKERS && this.sender.staysAlive) {
      // A promise goes on in the request that made it, whichever request resolves it.
      void new Promise<Batched[]>((lead) => {
        item.lead = lead
      }).then((batch) => this.#send(lane, batch as Item[]))
    }
    if (!busy || isFull || ON_WORKERS) void Promise.resolve(lane).then(this.#drain)
    else this.#drainAfterTurn(lane)
  }

  /** Sends what has room now. */
  flush(): void {
    for (const lane of this.#lanes.values()) this.#drain(lane)
  }

  readonly #drain = (lane: Lane<Item>): void => {
    const { sender } = this
    const { waiting } = lane
    while (waiting.length && this.#hasRoom(lane)) {
      const most = sender.fitting?.(waiting.slice(0, sender.mostItems)) ?? sender.mostItems
      const batch = waiting.splice(0, most).filter(isKept)
      if (!batch[0]) continue
      lane.inFlight.push(batch)
      if (batch[0].lead) batch[0].lead(batch)
      else void this.#send(lane, batch)
    }
    const isOver = !lane.inFlight.length || (ON_WORKERS && !sender.staysAlive)
    if (isOver && this.#lanes.get(lane.name) === lane) this.#lanes.delete(lane.name)
  }

  #hasRoom(lane: Lane<Item>): boolean {
    const { mostInFlight } = this.sender
    if (lane.inFlight.length >= mostInFlight)
      lane.inFlight = lane.inFlight.filter((batch) => batch.some(isAwaited))
    return lane.inFlight.length < mostInFlight
  }

  async #send(lane: Lane<Item>, batch: Item[]): Promise<void> {
    try {
      await this.sender.send(batch, () => this.#restartQueue(lane))
    } catch (error) {
      // A leader that is out of subrequests has sent nothing, and fails alone.
      if (batch[0]?.lead && error instanceof StoreError && error.scope === 'call')
        lane.waiting.unshift(...batch.splice(1))
      for (const item of batch) item.reject(error)
    }
    lane.inFlight = lane.inFlight.filter((other) => other !== batch)
    if (ON_WORKERS) this.#drain(lane)
    else this.#drainAfterTurn(lane)
  }

  #restartQueue(lane: Lane<Item>): void {
    const { waiting } = lane
    if (!waiting.length || this.clock.now() < lane.walkAt) return
    for (const { call } of waiting) call.restart()
    lane.walkAt = this.clock.now() + Math.max(WALK_EVERY_MS.least, WALK_EVERY_MS.perCall * waiting.length)
  }

  #drainAfterTurn(lane: Lane<Item>): void {
    if (lane.isScheduled) return
    lane.isScheduled = true
    setImmediate(() => {
      lane.isScheduled = false
      this.#drain(lane)
    })
  }
}
