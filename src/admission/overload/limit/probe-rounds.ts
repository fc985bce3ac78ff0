// Routes may share a dependency. One that probed alone would take the others' queue for its own unloaded
// latency, and each would raise the next one's. So they probe together, and the quick wait a little for the slow.

/** A route waits this long for the others, counted from the start of its own probe. */
const LONGEST_ROUND_MS = 1000
const LEAST_GAP_MS = 1000

export interface Prober {
  readonly measuring: boolean
  readonly claim: number
  probe(now: number): void
  isBusy(now: number): boolean
  /** Whether it is refusing requests with this claim, or a better one. */
  refuses(claim: number, now: number): boolean
}

export class ProbeRounds {
  /** The routes that have a limit. */
  readonly members = new Set<Prober>()
  /** The last time that a member was known to be above its knee, which may have slowed the others. */
  crowdedAt = -Infinity
  #calledAt = -Infinity

  get hasRivals(): boolean {
    return this.members.size > 1
  }

  /** The claims of the members that have traffic. An idle one is a member until somebody looks at it. */
  claims(now: number): number[] {
    return [...this.members].filter((member) => member.isBusy(now)).map((member) => member.claim)
  }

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

  rivalRefuses(asker: Prober, claim: number, now: number): boolean {
    for (const member of this.members) if (member !== asker && member.refuses(claim, now)) return true
    return false
  }
}
