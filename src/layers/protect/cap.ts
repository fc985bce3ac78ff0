// The in-flight cap: a count and a bound. Every request passes it, so it leaves out the keys and the queue of `slots`.

import type { Clock } from '../../admission/core/clock.js'
import type { GateCounters } from '../../admission/core/counters.js'
import { createGate } from '../../admission/core/create-gate.js'
import type { Gate, Priority } from '../../admission/core/gate.js'
import type { RefusalFields } from '../../admission/core/refusal.js'

export class Cap {
  readonly gate: Gate
  counters!: GateCounters

  /** `reserves` keeps a tenth for critical requests, so that stalled ones cannot lock them out. */
  constructor(
    name: string,
    public max: number,
    readonly reserves: boolean,
    clock: Clock | undefined,
  ) {
    const build = (counters: GateCounters): Omit<Gate, 'name'> => {
      this.counters = counters
      return {
        perKey: false,
        honours: ['priority'],
        enter: (ticket) => {
          const fields = this.refusalFor(ticket?.priority)
          return fields ? counters.refuse(ticket, fields) : counters.hold()
        },
        check: (ticket) => ({ ok: !this.refusalFor(ticket?.priority) }),
        stats: () => ({ ...counters.stats(), limit: this.max }),
      }
    }
    this.gate = createGate(name, build, { clock })
  }

  maxFor(priority?: Priority): number {
    const { max } = this
    const isReserving = this.reserves && priority !== 'critical' && max > 1 && max < Infinity
    return isReserving ? max - Math.ceil(max / 10) : max
  }

  refusalFor(priority?: Priority): RefusalFields | undefined {
    if (this.counters.active < this.maxFor(priority)) return undefined
    return this.max === 0 ? { reason: 'server_busy', never: true } : { reason: 'server_busy' }
  }
}
