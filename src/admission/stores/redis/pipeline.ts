// Carries operations to Redis in batches, and runs each at most once. A batch is stamped with its deadline, so a
// Redis that was frozen does not run it on waking. It has a record in Redis, so one that the client sends again
// is not run twice. Only so much is in flight to a node, so that a burst waits here, where waiting is no outage,
// and is stamped as it leaves.

import { US_PER_MS } from '../../algorithms/algorithm.js'
import type { Clock } from '../../core/clock.js'
import { type Batched, Batcher, type Sender } from '../batcher.js'
import { type StoreCall, StoreError } from '../driver.js'
import { ServerClock } from '../server-clock.js'
import { hashTagOf } from '../updates/key-names.js'
import type { Connection } from './connection.js'
import { CODE, encode, type Reply, type Step } from './steps.js'

/** How long a record outlives its batch's deadline. After that, a batch that was sent again is too late. */
const RECORD_MARGIN_MS = 5000

/** The steps are in several hash slots, which this Redis does not allow. None of them ran. */
export class CrossSlotError extends Error {}

class Operation implements Batched {
  constructor(
    readonly steps: readonly Step[],
    readonly call: StoreCall,
    /** The operation's own numbers begin at `index`. */
    readonly read: (reply: Reply, index: number) => unknown,
    readonly resolve: (value: unknown) => void,
    readonly reject: (error: unknown) => void,
  ) {}

  get key(): string {
    return (this.steps[0] as Step).key
  }
}

export class Pipeline implements Sender<Operation> {
  /** Small enough to keep Redis responsive, and to have it working while we read its last reply. */
  readonly mostItems = 64
  readonly #batcher: Batcher<Operation>
  /** By address. */
  readonly #serverClocks = new Map<string, ServerClock>()
  /** Each script call in flight has a record of its own. Reusing their ids keeps the records few. */
  readonly #freeRecordIds: string[] = []
  #serial = 0

  constructor(
    readonly connection: Connection,
    readonly clock: Clock,
  ) {
    this.#batcher = new Batcher(this, clock)
  }

  /** Where hash slots are enforced, a batch is a script call for each of its keys. */
  get mostInFlight(): number {
    return this.connection.enforcesSlots ? 2 : 16
  }

  /** Runs the steps together, and resolves to what `read` makes of the reply. */
  ask<T>(call: StoreCall, read: (reply: Reply, index: number) => T, ...steps: Step[]): Promise<T> {
    return new Promise<unknown>((resolve, reject) => {
      const operation = new Operation(steps, call, read, resolve, reject)
      this.#batcher.add(operation, this.connection.nodeOf(operation.key))
    }) as Promise<T>
  }

  /** Sends what is waiting now, rather than at the end of the turn. */
  flush(): void {
    this.#batcher.flush()
  }

  /** The time on the node that holds a key. */
  nowMs(key: string): number {
    return Math.floor(this.#clockOf(key).toServerMs(this.clock.now()))
  }

  async send(operations: Operation[], onReply: () => void): Promise<void> {
    const { connection } = this
    if (!connection.isReady) await connection.ready((operations.at(-1) as Operation).call)
    // After `CROSSSLOT` nothing ran, and each operation can go again in a call of its own hash slot.
    const left = connection.enforcesSlots ? operations : await this.#run(operations, onReply)
    if (left.length)
      await Promise.all([...byHashTag(left)].map(([tag, ofTag]) => this.#run(ofTag, onReply, tag)))
  }

  #clockOf(key: string): ServerClock {
    const address = this.connection.nodeOf(key)
    const clock = this.#serverClocks.get(address) ?? new ServerClock()
    this.#serverClocks.set(address, clock)
    return clock
  }

  /** Answers the operations, or resolves to them if Redis refused to run them together. */
  async #run(operations: Operation[], onReply: () => void, tag?: string): Promise<Operation[]> {
    let left = operations
    try {
      // A call is late the first time a server's clock is met, and after a stall in this process.
      while (left.length) {
        left = left.filter(({ call }) => !call.abandoned)
        if (!left.length) break
        left = await this.#evaluate(left, tag)
        onReply()
      }
    } catch (cause) {
      const error = this.connection.diagnose(cause)
      if (tag === undefined && error.message.includes('CROSSSLOT')) return left
      for (const operation of left) operation.reject(error)
    }
    return []
  }

  /** One script call. Resolves to the operations that it did not run: it was too late, or had done enough work. */
  async #evaluate(operations: Operation[], tag: string | undefined): Promise<Operation[]> {
    const { client, prefix } = this.connection
    const { call: oldest, key } = operations[0] as Operation
    const serverClock = this.#clockOf(key)
    const recordId = this.#freeRecordIds.pop() ?? crypto.randomUUID()
    // Where hash slots are enforced, a batch's record shares the hash tag of its keys.
    const keys = [`${prefix}${tag ?? 'v2'}:reply:${recordId}`]
    // The time until now was ours, not Redis's. Younger calls do not time out before the oldest does.
    oldest.restart()
    const sentAt = this.clock.now()
    let deadline = sentAt + (client.commandTimeoutMs ?? Infinity)
    for (const { steps, call } of operations) {
      deadline = Math.min(deadline, call.deadline)
      for (const step of steps) keys.push(prefix + step.key)
    }
    const keepMs = Math.max(0, Math.ceil(deadline - sentAt)) + RECORD_MARGIN_MS
    const notAfterUs = Math.max(0, Math.floor(serverClock.toServerMs(deadline) * US_PER_MS))
    const batch = encode(++this.#serial, notAfterUs, keepMs, operations)

    const answered = client.evaluate(keys, batch.numbers, batch.texts)
    if (client.defersWrites) setImmediate(() => oldest.restart())
    const { numbers, text, ran } = await answered
    // A batch that failed may yet run, so its record is not used again.
    this.#freeRecordIds.push(recordId)

    const readAt = this.clock.now()
    const serverMs = (numbers[0] as number) / US_PER_MS
    serverClock.observe(serverMs, sentAt, readAt)
    // Only while its record lasts does "too late" prove that the batch never ran.
    if (ran < 0 && readAt - sentAt >= keepMs) throw new Error('Redis ran the call too late')
    const left = deliver(operations, { numbers, text, localAt: serverClock.toLocalMs(serverMs) })
    for (const { call } of left) call.restart()
    return left
  }
}

function byHashTag(operations: Operation[]): Map<string, Operation[]> {
  const groups = new Map<string, Operation[]>()
  for (const operation of operations) {
    const tag = hashTagOf(operation.key)
    if (operation.steps.some(({ key }) => !key.startsWith(tag))) operation.reject(new CrossSlotError())
    else if (!groups.get(tag)?.push(operation)) groups.set(tag, [operation])
  }
  return groups
}

/** Returns the operations that the reply does not reach. */
function deliver(operations: Operation[], reply: Reply): Operation[] {
  let delivered = 0
  for (let index = 1; index < reply.numbers.length; delivered++) {
    const operation = operations[delivered] as Operation
    const first = index
    let bad = false
    for (const end = index + 3 * operation.steps.length; index < end; index += 3) {
      bad ||= reply.numbers[index] === CODE.badKey
    }
    if (bad)
      operation.reject(new StoreError('a Redis key holds a value that this store did not write', 'key'))
    else operation.resolve(operation.read(reply, first))
  }
  return operations.slice(delivered)
}
