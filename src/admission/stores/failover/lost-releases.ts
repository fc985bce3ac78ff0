// Leases that the store may still hold though nobody does: their release failed, or their grant never arrived.
// Each is released again until the store answers or the lease has ended by itself. During an outage only one
// for each gate is sent at a time.
//
// On Workers a timer ends with its request. So each request resends for a while, and so does any later acquire.

import { track } from '../../core/background.js'
import type { MaybePromise } from '../../core/gate.js'
import { andThen } from '../../core/maybe-promise.js'
import { ON_WORKERS } from '../../core/runtime.js'
import type { Lease } from '../driver.js'
import type { LeaseOperation, StoreAnswer } from '../operation.js'
import { MOST_TIMEOUTS } from './deadlines.js'
import type { Outages } from './outages.js'

const RESEND_EVERY_MS = 200
/** `waitUntil` keeps a request going for 30 seconds. */
const RESEND_FOR_MS = ON_WORKERS ? 20_000 : Infinity

interface Lost {
  readonly release: LeaseOperation
  readonly endsAt: number
  /** While it is on its way. A request that dies never tells that it has arrived. */
  busyUntil: number
  resending?: Promise<void>
}

export class LostReleases {
  /** By the lease's id. */
  readonly #lost = new Map<string, Lost>()
  #isResending = false

  constructor(
    readonly outages: Outages,
    readonly send: (release: LeaseOperation) => MaybePromise<StoreAnswer>,
  ) {}

  add({ name, pool, lease }: LeaseOperation, when?: 'now'): void {
    if (lease.cost === 0) return
    const { clock, driver } = this.outages
    const release = {
      type: 'release',
      name,
      key: undefined,
      pool,
      lease,
      always: true,
      isRepeat: true,
    } as const
    const lost: Lost = { release, endsAt: clock.now() + pool.leaseMs, busyUntil: 0 }
    this.#lost.set(lease.id, lost)
    if (when) this.#send(lost)
    if (this.#isResending && !ON_WORKERS) return
    lost.resending = track(this.#keepResending())
    driver.waitUntil?.(lost.resending)
  }

  /** If the lease's release was lost, resolves once this request has stopped resending it. */
  resending({ id }: Lease): MaybePromise<void> {
    return this.#lost.get(id)?.resending
  }

  beforeAcquire({ id }: Lease): void {
    this.#lost.delete(id)
    if (ON_WORKERS) this.#resend()
  }

  async #keepResending(): Promise<void> {
    const { clock } = this.outages
    const untilMs = clock.now() + RESEND_FOR_MS
    this.#isResending = true
    while (this.#lost.size && clock.now() < untilMs) {
      await new Promise<void>((resolve) => clock.after(RESEND_EVERY_MS, resolve, { background: true }))
      this.#resend()
    }
    this.#isResending = false
  }

  #resend(): void {
    const now = this.outages.clock.now()
    const probed = new Set<string>()
    for (const [id, lost] of this.#lost) {
      const { release, endsAt, busyUntil } = lost
      if (endsAt <= now) this.#lost.delete(id)
      if (endsAt <= now || probed.has(release.name)) continue
      if (this.outages.has(release)) probed.add(release.name)
      if (now >= busyUntil) this.#send(lost)
    }
  }

  #send(lost: Lost): void {
    const { release } = lost
    const wasAway = this.outages.has(release)
    lost.busyUntil = this.outages.clock.now() + MOST_TIMEOUTS * this.outages.timeoutMs
    const sending = andThen(this.send(release), ({ ok }) => {
      lost.busyUntil = 0
      if (!ok) return
      if (this.#lost.get(release.lease.id) === lost) this.#lost.delete(release.lease.id)
      if (wasAway) this.#resend()
    })
    track(sending)
  }
}
