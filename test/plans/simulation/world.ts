// One database and the replicas that reach it, on a manual clock, with every fault drawn from a seed. The database
// is a compare-and-set on a Map, so a write that is late or arrives twice behaves as it would on a real one.

import { createStore } from 'hono-spillway'
import { manualClock } from 'hono-spillway/testing'

export const TIMEOUT_MS = 250

/** Mulberry32. `random(n)` is a whole number below n. */
export function seeded(seed) {
  let state = seed
  return (below) => {
    state = (state + 0x6d2b79f5) | 0
    let mixed = Math.imul(state ^ (state >>> 15), state | 1)
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61)
    return ((mixed ^ (mixed >>> 14)) >>> 0) % below
  }
}

export class World {
  rows = new Map()
  /** Of each 100 writes, how many meet a fault. */
  faultsPer100 = 0
  isDown = false
  /** How far the calendar has jumped, as it does for machines that were suspended. */
  jumpedMs = 0

  constructor(random, startMs) {
    this.random = random
    this.clock = manualClock(startMs)
  }

  wall = () => this.clock.now() + this.jumpedMs

  /** A store whose calls take no time and never fail. */
  directStore() {
    const update = async (key, change) => {
      const write = change(this.read(key), this.wall())
      if (write.value !== undefined) this.rows.set(key, write)
      return write.result
    }
    return createStore({ update, hasKeys: async () => false }, { clock: { ...this.clock, wall: this.wall } })
  }

  read(key) {
    const row = this.rows.get(key)
    return row?.expiresAtMs <= this.wall() ? undefined : (row?.value ?? undefined)
  }
}

export class Replica {
  isDead = false
  isCutOff = false
  skewMs = 0
  /** While it is frozen, what it will hear when it thaws. */
  #frozen = undefined

  /** What it last wrote to each row, if it starts from that and not from a read, as the built-in stores do. */
  #lastSeen = undefined

  constructor(world, onFailure, guesses) {
    this.world = world
    if (guesses) this.#lastSeen = new Map()
    const clock = {
      now: world.clock.now,
      wall: () => world.wall() + this.skewMs,
      after: (ms, callback) => {
        let isCancelled = false
        const cancel = world.clock.after(ms, () => this.#hear(() => isCancelled || callback()))
        return () => {
          isCancelled = true
          cancel()
        }
      },
    }
    const driver = { update: (key, change) => this.#update(key, change), hasKeys: async () => false }
    this.store = createStore(driver, { clock, onFailure, timeoutMs: TIMEOUT_MS, onStatus() {} })
  }

  get isRunning() {
    return !this.isDead && !this.#frozen
  }

  freeze() {
    this.#frozen ??= []
  }

  thaw() {
    const events = this.#frozen ?? []
    this.#frozen = undefined
    for (const event of events) this.#hear(event)
  }

  #hear(event) {
    if (this.#frozen) this.#frozen.push(event)
    else if (!this.isDead) event()
  }

  /** Runs `work` in the database after `delayMs`, and resolves to its result. */
  #ask(delayMs, work) {
    const { world } = this
    return new Promise((resolve, reject) => {
      world.clock.after(delayMs, () => {
        if (world.isDown || this.isCutOff) return this.#hear(() => reject(new Error('no connection')))
        const result = work()
        this.#hear(() => resolve(result))
      })
    })
  }

  async #update(key, change) {
    const { world } = this
    const { random, clock } = world
    for (let isGuess = !!this.#lastSeen; ; isGuess = false) {
      const [old, nowMs] = isGuess
        ? [this.#lastSeen.get(key), world.wall()]
        : await this.#ask(random(4), () => [world.read(key), world.wall()])
      const write = change(old, nowMs)
      if (write.value === undefined && isGuess) continue
      if (write.value === undefined) return write.result
      const compareAndSet = () => world.read(key) === old && !!world.rows.set(key, write)
      const fault = random(100) < world.faultsPer100 && FAULTS[random(FAULTS.length)]
      if (fault === 'request lost') throw new Error(fault)
      const isSaved = await this.#ask(
        fault === 'late write' ? TIMEOUT_MS + random(3000) : random(4),
        compareAndSet,
      )
      if (fault === 'reply lost') throw new Error(fault)
      if (fault === 'late reply') await this.#ask(TIMEOUT_MS + random(3000), () => {})
      if (fault === 'repeated' && isSaved) clock.after(random(3000), compareAndSet)
      if (!isSaved) continue
      this.#lastSeen?.set(key, write.value)
      return write.result
    }
  }
}

export const FAULTS = ['request lost', 'reply lost', 'late write', 'late reply', 'repeated']
