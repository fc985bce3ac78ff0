// Slots in a store, as leases. A live holder renews its lease; a dead one's slots come back when it ends. A lease
// that this process frees goes straight to its first waiter if it can. Otherwise that waiter asks the store again at
// once, and less often the longer it has waited and the more keys wait.
//
// When it breaks: a store that is unavailable answers by its `onFailure`, which for slots is `closed` by default.
// Work whose lease ran out during an outage goes on, and takes its slot again if there is one.

import type { Batch, Entry, Gate, MaybePromise, Permit } from '../core/gate.js'
import { andThen } from '../core/maybe-promise.js'
import { ON_WORKERS } from '../core/runtime.js'
import { takeTurns } from '../core/take-turns.js'
import { WaitQueue } from '../core/wait-queue.js'
import type { GateBinding } from '../stores/binding.js'
import { newLeaseId } from '../stores/digest.js'
import type { Lease } from '../stores/driver.js'
import type { Held, LeaseOperation, StoreAnswer, Updated } from '../stores/operation.js'
import { NOTHING_HELD, refusalFor } from '../stores/refusal.js'
import {
  type Bounds,
  type Obstacle,
  obstacleOf,
  partitionFor,
  type SlotCounts,
  type SlotRequest,
  type SlotRules,
  type SlotsSupport,
} from './bounds.js'

export interface LeasedPermit extends Permit {
  /** Stops renewing, and gives the lease to whoever will `renew` and `release` it through the gate. */
  handOver(): Lease
}

export interface LeasedGate extends Gate<LeasedPermit>, SlotsSupport {
  /** Extends a lease that was handed over by `leaseMs`. Returns false if it ended and its slot was taken. */
  renew(lease: Lease): Promise<boolean>
  /** Ends a lease that was handed over. */
  release(lease: Lease): Promise<void>
}

const POLL_MS = { least: 32, most: 512 }
/** A lease survives two renewals that fail. */
const RENEWALS_PER_LEASE = 3
const OBSTACLES = ['key-full', 'full'] as const

/** A lease that the store has granted, with the terms on which it did. */
interface Granted {
  readonly lease: Lease
  readonly askedAt: number
  readonly bounds: Bounds
  isInStore: boolean
}

/** Whether the store itself granted the lease, and so has to hear of its end even during an outage. */
const isInStore = (answer: StoreAnswer): boolean => answer.ok && !answer.local

export function sharedSlots(
  rules: SlotRules,
  binding: GateBinding,
  leaseMs: number,
): Omit<LeasedGate, 'name' | keyof SlotsSupport> & SlotCounts {
  const { counters } = rules
  const { store, clock, storedName } = binding
  const queue = new WaitQueue<SlotRequest>(clock, counters)
  const renewEveryMs = leaseMs / RENEWALS_PER_LEASE
  const phaseMs = Math.floor(Math.random() * POLL_MS.most)

  function operation<Type extends LeaseOperation['type']>(type: Type, lease: Lease, max = rules.bounds.max) {
    const pool = { name: storedName, max, maxPerKey: rules.bounds.maxPerKey, leaseMs }
    return { type, name: storedName, key: undefined, pool, lease, defaultOnFailure: 'closed' } as const
  }

  /** Takes the lease again if it has ended, and only then resolves to an answer. */
  async function extend(
    lease: Lease,
    always: boolean,
    isWanted = () => true,
  ): Promise<StoreAnswer | undefined> {
    const answer = await store.run({ ...operation('renew', lease), always })
    const hasEnded = answer.ok && !answer.local && !answer.result
    return hasEnded && isWanted() ? store.run(operation('acquire', lease)) : undefined
  }

  /** Reads or frees all that a key holds. */
  function ofKey(type: 'held' | 'clear', key: string | undefined): MaybePromise<Held> {
    const lease = {
      id: newLeaseId(),
      key: key === undefined ? key : rules.storedKey(rules.name, key),
      cost: 0,
    }
    const asking = store.run({ ...operation(type, lease), key, onFailure: 'reject' })
    return andThen(asking, (answer) => (answer as Updated<Held>).result)
  }

  function wakeAll(): void {
    for (const { first } of queue.partitions.values()) first?.wake()
  }

  function release(lease: Lease, always = true, outlastsOutage = false): MaybePromise<void> {
    return andThen(store.run({ ...operation('release', lease), always, outlastsOutage }), () => {
      for (const obstacle of OBSTACLES) queue.first(partitionFor(obstacle, lease.key))?.wake()
    })
  }

  /** Every waiter asks on the beat of a power of two, so that those of different keys share a call to the store. */
  function nextPollMs(waitedMs: number): number {
    const wantedMs = Math.max(waitedMs / 8, queue.partitions.size * 8, POLL_MS.least)
    const everyMs = Math.min(2 ** Math.floor(Math.log2(wantedMs)), POLL_MS.most)
    const untilBeatMs = everyMs - ((clock.now() + phaseMs) % everyMs)
    // A timer can ring just before its beat.
    return untilBeatMs < 2 ? untilBeatMs + everyMs : untilBeatMs
  }

  /**
   * Saves two trips to the store. Only until the lease is first due for renewal, so that it is sure to be valid and
   * other processes get a turn; and not where a waiter may be dead. Only the store knows whether a slot is one of
   * the reserved ones.
   */
  function passOn(granted: Granted): boolean {
    const { lease, askedAt, bounds } = granted
    const waiter = queue.reaper ? undefined : queue.first('full')
    if (!waiter || bounds !== rules.bounds || clock.now() >= askedAt + renewEveryMs) return false
    const request = waiter.item
    if (request.key !== lease.key || request.cost !== lease.cost || rules.maxFor(request) < bounds.max)
      return false
    waiter.serve(() => {
      request.entry = hold(granted)
    })
    queue.first('full')?.wake()
    return true
  }

  function hold(granted: Granted): LeasedPermit {
    const { lease } = granted
    let state: 'held' | 'handed-over' | 'released' = 'held'
    const renewLater = (ms = renewEveryMs): (() => void) => clock.after(ms, renew, { background: true })
    async function renew(): Promise<void> {
      if (state !== 'held') return
      cancel = renewLater()
      const retaken = await extend(lease, granted.isInStore, () => state === 'held')
      if (!retaken) return
      granted.isInStore = isInStore(retaken)
      if ((state as string) === 'released') await release(lease)
    }
    let cancel = renewLater(Math.max(0, granted.askedAt + renewEveryMs - clock.now()))
    const permit = counters.hold({
      units: lease.cost,
      onEnd() {
        cancel()
        if (state === 'handed-over') return undefined
        state = 'released'
        return passOn(granted) ? undefined : release(lease, granted.isInStore, ON_WORKERS)
      },
    })
    return Object.assign(permit, {
      handOver(): Lease {
        if (state === 'held') state = 'handed-over'
        permit.release()
        return lease
      },
    })
  }

  function tryToTake(
    request: SlotRequest,
    lease: Lease,
    batch?: Batch,
  ): MaybePromise<Entry<LeasedPermit> | Obstacle> {
    const [askedAt, { bounds }] = [clock.now(), rules]
    const key = lease.key === undefined ? undefined : request.ticket?.key
    return andThen(
      store.run({ ...operation('acquire', lease, rules.maxFor(request)), key }, batch),
      (answer) => {
        const grant = answer.ok ? answer.result : (refusalFor(answer) ?? 'granted')
        // The waiter was answered while it was asking.
        if (request.entry) {
          if (grant === 'granted') void release(lease, isInStore(answer))
          return request.entry as Entry<LeasedPermit>
        }
        if (typeof grant !== 'string') return counters.refuse(request.ticket, grant)
        if (grant !== 'granted') return grant
        if (answer.ok && answer.checkOnly) return { ...NOTHING_HELD, handOver: () => lease }
        return hold({ lease, askedAt, bounds, isInStore: isInStore(answer) })
      },
    )
  }

  async function wait(request: SlotRequest, lease: Lease, first: Obstacle): Promise<Entry<LeasedPermit>> {
    const waiter = rules.enqueue(queue, request, first)
    const since = clock.now()
    const pollMs = (): number => Math.min(waiter.leftMs, nextPollMs(clock.now() - since))
    const entry = await takeTurns(waiter, pollMs(), async () => {
      const answer = (request.entry as Entry<LeasedPermit> | undefined) ?? (await tryToTake(request, lease))
      if (typeof answer !== 'string') return answer
      if (waiter.leftMs < 1) return rules.timedOut(request, answer)
      if (answer !== obstacleOf(waiter)) {
        waiter.next?.wake()
        waiter.moveTo(partitionFor(answer, lease.key))
      }
      return pollMs()
    })
    return (
      entry ??
      (request.entry as Entry<LeasedPermit> | undefined) ??
      rules.timedOut(request, obstacleOf(waiter))
    )
  }

  return {
    enter(ticket) {
      const request = rules.requestOf(ticket)
      const never = rules.exceedsCapacity(request)
      if (never) return counters.refuse(ticket, never)
      const lease = { id: newLeaseId(), key: request.key, cost: request.cost }
      const behind = ticket?.dryRun
        ? undefined
        : OBSTACLES.find((each) => rules.isBehindOthers(queue, request, each))
      return andThen(behind ?? tryToTake(request, lease, ticket?.batch), (answer) => {
        if (typeof answer !== 'string') return answer
        const mayWait = lease.cost > 0 && rules.makeRoom(queue, request, answer)
        return mayWait ? wait(request, lease, answer) : rules.refuse(request, answer)
      })
    },
    async renew(lease) {
      const retaken = await extend(lease, true)
      return !retaken?.ok || retaken.result === 'granted'
    },
    release: async (lease) => release(lease),
    held: (key) => ofKey('held', key),
    clear: (key) => andThen(ofKey('clear', key), wakeAll),
    stats() {
      // A memory store counts the keys of budgets, which slots do not have.
      return { ...rules.stats(), ...(store.shared && store.stats(storedName)) }
    },
    recheck: wakeAll,
  }
}
