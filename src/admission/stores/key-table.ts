// One gate's keys in memory: about 50 bytes each, with no timer and no long pause.
//
// A key's text is not kept, only a 64-bit fingerprint, so a key cut from a 16 KB header cannot keep the header
// alive. The fingerprint is two sums of the characters, each weighted by secret random numbers (a universal
// hash): whatever ASCII keys callers choose, two of them share a budget with odds below 2^-50.
//
// The table is split into shards, each an open-addressed array. Nothing is ever deleted in place: a shard that
// gets crowded, or whose turn has come, is rebuilt without its expired keys, which takes microseconds.

import type { State } from '../algorithms/algorithm.js'
import { LONGEST_KEY } from '../keys.js'

const SHARD_BITS = 8
const SHARDS = 1 << SHARD_BITS
const CROWDED = 0.85
const ROOMY = 0.6
/** One shard is looked over per this many writes, so memory also shrinks after a crowd has gone. */
const WRITES_PER_SWEEP = 1024

/** A slot is the fingerprint (two 32-bit words, the first never 0) followed by the state's numbers. */
class Shard {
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
    let slot = Math.floor(((high >>> 1) * capacity) / 2 ** 31)
    for (;;) {
      const first = words[slot * stride * 2]
      if (first === 0 || (first === high && words[slot * stride * 2 + 1] === low)) return slot
      if (++slot === capacity) slot = 0
    }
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
    const fresh = new Shard(Math.ceil(this.live(now) / ROOMY) + 4, stride)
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

/** Spreads a sum's bits, without merging any two sums. */
function mix(sum: number): number {
  const once = Math.imul(sum ^ (sum >>> 16), 0x85ebca6b)
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35)
  return twice ^ (twice >>> 16)
}

/** A cursor: `seek` a key, then `read` and `write` its state. */
export class KeyTable {
  readonly #weights = crypto.getRandomValues(new Int32Array(2 * LONGEST_KEY))
  readonly #shards: Shard[]
  readonly #width: number | undefined
  readonly #maxKeys: number
  #size = 0
  #writes = 0
  #high = 0
  #low = 0
  #index = 0
  #slot = 0

  constructor(width: number | undefined, maxKeys: number) {
    this.#width = width
    this.#maxKeys = maxKeys
    // Every shard starts as this one, which is too small ever to be written to.
    this.#shards = new Array<Shard>(SHARDS).fill(new Shard(1, 1 + (width ?? 1)))
  }

  seek(key: string): void {
    const weights = this.#weights
    let a = 0
    let b = 0
    for (let i = 0; i < key.length; i++) {
      const unit = key.charCodeAt(i) + 1
      a = (a + Math.imul(unit, weights[2 * i] as number)) | 0
      b = (b + Math.imul(unit, weights[2 * i + 1] as number)) | 0
    }
    this.#high = mix(a) || 1
    this.#low = mix(b)
    this.#index = this.#low >>> (32 - SHARD_BITS)
    this.#slot = this.#shard().find(this.#high, this.#low)
  }

  /** The state, which may have expired. */
  read(): State | undefined {
    const shard = this.#shard()
    const slot = this.#slot
    if (shard.isEmpty(slot)) return undefined
    if (this.#width === undefined) return shard.boxed[slot]
    const { numbers } = shard
    const at = slot * shard.stride + 1
    const state = [numbers[at], numbers[at + 1], numbers[at + 2]]
    for (let i = 3; i < this.#width; i++) state.push(numbers[at + i])
    return state as unknown as State
  }

  /** Whether the key is in the table or can be added. Forgets expired keys if that is what it takes. */
  hasRoom(now: number): boolean {
    if (this.#size < this.#maxKeys || !this.#shard().isEmpty(this.#slot)) return true
    for (let i = 0; i < SHARDS && this.#size >= this.#maxKeys; i++)
      this.#sweep((this.#index + i) % SHARDS, now)
    return this.#size < this.#maxKeys
  }

  /** Needs `hasRoom`. */
  write(state: State, now: number): void {
    if (this.#shard().isEmpty(this.#slot)) {
      if (this.#shard().used + 1 > this.#shard().capacity * CROWDED) this.#rebuild(this.#index, now)
      this.#shard().claim(this.#slot, this.#high, this.#low)
      this.#size++
    }
    const shard = this.#shard()
    const at = this.#slot * shard.stride + 1
    for (let i = 0; i < shard.stride - 1; i++) shard.numbers[at + i] = state[i] as number
    if (this.#width === undefined) shard.boxed[this.#slot] = state
    if (state[0] < shard.soonest) shard.soonest = state[0]
    this.#writes = (this.#writes + 1) % (WRITES_PER_SWEEP * SHARDS)
    if (this.#writes % WRITES_PER_SWEEP === 0) this.#sweep(this.#writes / WRITES_PER_SWEEP, now)
  }

  /** Expires the key, if it is there. */
  forget(): void {
    if (!this.#shard().isEmpty(this.#slot)) this.write([0, 0, 0, 0], 0)
  }

  live(now: number): number {
    return this.#shards.reduce((sum, shard) => sum + shard.live(now), 0)
  }

  #shard(): Shard {
    return this.#shards[this.#index] as Shard
  }

  #sweep(index: number, now: number): void {
    const shard = this.#shards[index] as Shard
    if (shard.live(now) < shard.used) this.#rebuild(index, now)
  }

  #rebuild(index: number, now: number): void {
    const old = this.#shards[index] as Shard
    const fresh = old.rebuilt(now)
    this.#shards[index] = fresh
    this.#size += fresh.used - old.used
    if (index === this.#index) this.#slot = fresh.find(this.#high, this.#low)
  }
}
