// Tells a false alarm early, from the way a held crowd drains. A queue empties at its bottleneck's pace to the
// last; requests that are merely slow and uneven end less often as there are fewer of them.

const LEAST_CROWD = 64
/** How much longer the third quarter may take than the first. Exponential latencies make it 2.4. */
const SLOWING = 1.7

export class Drain {
  /** When the crowd fell to four, three and two quarters, and to one. */
  readonly #passedAt: number[] = []

  constructor(readonly crowd: number) {}

  /** Whether the crowd, now `running`, has shown that it was no queue. */
  dwindles(running: number, now: number): boolean {
    const passed = this.#passedAt
    while (passed.length < 4 && running <= this.crowd * (1 - passed.length / 4)) passed.push(now)
    const [full = 0, threeQuarters = 0, half = now, quarter = now] = passed
    return this.crowd >= LEAST_CROWD && passed.length > 2 && quarter - half > SLOWING * (threeQuarters - full)
  }
}
