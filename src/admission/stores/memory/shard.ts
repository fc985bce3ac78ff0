// A small open-addressed table of fingerprints and states. Nothing is deleted in place: a shard is rebuilt
// without its expired keys, which takes microseconds.

import type { State } from '../../algorithms/algorithm.js'

/** The share of a rebuilt shard that is in use, and the share at which it is rebuilt again. */
const ROOMY = 0.6
const CROWDED = 0.85
/** Keeps a small table sparse, so that most keys are found at the first try. */
const SPARE_SLOTS = 24

/** A slot is the fingerprint (two 32-bit words, the first never 0) followed by the state's numbers. */
export class Shard {
  readonly numbers: Float64Array
  readonly words: Int32Array
  /** States of no fixed width, by slot. Their slot holds only the expiry. */
  readonly boxed: (State | undefined)[] = []
  used = 0
  /** No key expires before this. */
  soonest = Infinity

  constructor(
    readonly capacity: number,
    readonly stride: number,
  ) {
    this.numbers = new Float64Array(capacity * stride)
    this.words = new Int32Array(this.numbers.buffer)
  }

  /** The fingerprint's slot, or the empty one where it belongs. */
  find(high: number, low: number): number {
    const { words, capacity, stride } = this
    let slot = ((high >>> 1) * capacity * 2 ** -31) | 0
    for (;;) {
      const first = words[slot * stride * 2]
      if (first === 0 || (first === high && words[slot * stride * 2 + 1] === low)) return slot
      if (++slot === capacity) slot = 0
    }
  }

  get isCrowded(): boolean {
    return this.used + 1 > this.capacity * CROWDED
  }

  isEmpty(slot: number): boolean {
    return this.words[slot * this.stride * 2] === 0
  }

  /** 0 for an empty slot. */
  expiry(slot: number): number {
    return this.numbers[slot * this.stride + 1] as number
  }

  claim(slot: number, high: number, low: number): void {
    this.words[slot * this.stride * 2] = high
    this.words[slot * this.stride * 2 + 1] = low
    this.used++
  }

  /** Counts the keys that have not expired, and tightens `soonest` if that is all of them. */
  live(now: number): number {
    if (now < this.soonest) return this.used
    let count = 0
    let soonest = Infinity
    for (let slot = 0; slot < this.capacity; slot++) {
      const expiry = this.expiry(slot)
      if (expiry <= now) continue
      count++
      if (expiry < soonest) soonest = expiry
    }
    if (count === this.used) this.soonest = soonest
    return count
  }

  rebuilt(now: number): Shard {
    const { stride, words, numbers } = this
    const fresh = new Shard(Math.ceil(this.live(now) / ROOMY) + SPARE_SLOTS, stride)
    for (let from = 0; from < this.capacity; from++) {
      if (this.expiry(from) <= now) continue
      const high = words[from * stride * 2] as number
      const low = words[from * stride * 2 + 1] as number
      const to = fresh.find(high, low)
      fresh.claim(to, high, low)
      for (let i = 1; i < stride; i++) fresh.numbers[to * stride + i] = numbers[from * stride + i] as number
      if (this.boxed.length) fresh.boxed[to] = this.boxed[from]
      fresh.soonest = Math.min(fresh.soonest, this.expiry(from))
    }
    return fresh
  }
}
