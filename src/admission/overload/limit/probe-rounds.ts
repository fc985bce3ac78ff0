// Routes may share a dependency. One that probed alone would take the others' queue for its own unloaded
// latency, and each would raise the next one's. So they probe together, and the quick wait a little for the slow.

/** A route waits this long for the others, counted from the start of the round. */
const LONGEST_ROUND_MS = 500
const LEAST_GAP_MS = 1000

export interface Prober {
  readonly measuring: boolean
  probe(now: number): void
}

export class ProbeRounds {
  /** The routes that have a limit. */
  readonly members = new Set<Prober>()
  #calledAt = -Infinity

  /** Has every member probe, unless they have just done so. */
  call(now: number): void {
    if (now - this.#calledAt < LEAST_GAP_MS) return
    this.#calledAt = now
    for (const member of this.members) member.probe(now)
  }

  /** Whether a route whose probe began at `beganAt` should keep its load down for the others. */
  underWay(beganAt: number, now: number): boolean {
    return now - beganAt < LONGEST_ROUND_MS && [...this.members].some((member) => member.measuring)
  }
}
