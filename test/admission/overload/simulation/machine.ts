// A Node process on virtual time: timers, microtasks, immediates, and a CPU that only moves the clock. It uses no
// promise, so a minute of it takes a fraction of a second.

import { poissonGapMs, seededRandom } from '../../../../src/ladder/load/random.js'

export class Machine {
  time = 0
  /** What timers go by. It is brought up to date by each turn, and by setting a timer, as an answer does. */
  loopTime = 0
  /** The gate's `queues` option. */
  queues = {}
  /** Of each call to a pool: when it is served, and the share of the pool that it takes. */
  poolCalls = []
  timers = new Timers()
  immediates = []
  microtasks = []
  #ticks = []
  #cpuMs = 0

  constructor(seed) {
    this.random = seededRandom(seed)
  }

  now() {
    return this.time
  }

  cpuMs() {
    return this.#cpuMs
  }

  after(ms, callback) {
    this.loopTime = this.time
    this.timers.add(this.time + ms, callback)
  }

  afterPoll(callback) {
    this.immediates.push(callback)
  }

  afterMicrotasks(callback) {
    this.#ticks.push(callback)
  }

  /** Runs a callback of the event loop, and all that follows from it. */
  run(callback, argument) {
    callback(argument)
    while (this.microtasks.length > 0 || this.#ticks.length > 0)
      (this.microtasks.shift() ?? this.#ticks.shift())()
  }

  compute(ms) {
    this.time += ms
    this.#cpuMs += ms
  }

  /** As SIGSTOP does: time passes, and no CPU is used. */
  pause(ms) {
    this.time += ms
  }

  exponential(meanMs) {
    return poissonGapMs(this.random, 1000 / meanMs)
  }

  /**
   * A dependency that serves `size` calls at a time, first come first served. A call returns how long it will take.
   * With a name, its queue is declared.
   */
  pool(size, name) {
    const freeAt = new Float64Array(size)
    const startsAt = []
    if (name) {
      this.queues[name] = () => {
        while (startsAt.length > 0 && startsAt[0] <= this.time) startsAt.shift()
        return startsAt.length
      }
    }
    return (ms) => {
      let first = 0
      for (let index = 1; index < size; index++) if (freeAt[index] < freeAt[first]) first = index
      if (name) startsAt.push(freeAt[first])
      freeAt[first] = Math.max(freeAt[first], this.time) + ms
      this.poolCalls.push({ from: freeAt[first] - ms, to: freeAt[first], share: 1 / size })
      return freeAt[first] - this.time
    }
  }
}

/** A binary heap of callbacks, by when they are due. */
export class Timers {
  #heap = []

  get nextAt() {
    return this.#heap.length > 0 ? this.#heap[0].at : Infinity
  }

  add(at, value) {
    const heap = this.#heap
    let index = heap.length
    for (; index > 0 && heap[(index - 1) >> 1].at > at; index = (index - 1) >> 1)
      heap[index] = heap[(index - 1) >> 1]
    heap[index] = { at, value }
  }

  take() {
    const heap = this.#heap
    const { value } = heap[0]
    const last = heap.pop()
    let index = 0
    for (let child = 1; child < heap.length; index = child, child = 2 * child + 1) {
      if (child + 1 < heap.length && heap[child + 1].at < heap[child].at) child++
      if (heap[child].at >= last.at) break
      heap[index] = heap[child]
    }
    if (heap.length > 0) heap[index] = last
    return value
  }
}
