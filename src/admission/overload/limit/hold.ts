// A route whose crowd has been stopped from growing because it seemed to queue. The alarm was false if
//
//   the crowd dwindles as it drains (drain.ts), or
//   a probe finds the knee near the held crowd, or latency no better than the held crowd's.

import { Drain } from './drain.js'
import type { Baseline } from './probe.js'
import type { Onset } from './queueing.js'
import type { Run } from './slowdown.js'
import { Window } from './window.js'

const NEAR = 0.8

export class Hold {
  /** Unless the queue shows again by then, the hold ends. */
  until: number
  /** The requests that started under the hold. */
  readonly #held: Window
  #drain: Drain | undefined

  constructor(
    readonly limit: number,
    readonly onset: Onset,
    now: number,
  ) {
    this.until = now
    this.#held = new Window(now)
  }

  end(run: Run): void {
    if (run.startedAt >= this.#held.since) this.#held.add(run.tookMs)
  }

  /** Notes that no more will start until this crowd has drained. */
  drain(crowd: number): void {
    this.#drain = new Drain(crowd)
  }

  dwindles(running: number, now: number): boolean {
    return this.#drain?.dwindles(running, now) ?? false
  }

  isRefutedBy({ meanMs, errorMs }: Baseline, knee: number): boolean {
    return knee > NEAR * this.limit || meanMs + errorMs > NEAR * this.#held.meanMs
  }
}
