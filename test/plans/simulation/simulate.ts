// One seeded run: three replicas serve three customers through crashes, freezes, outages, lost, late and repeated
// messages, clock skew, plan changes and period ends. It throws if the books are ever wrong.

import { quota } from 'hono-spillway'
import { backgroundWork, unsavedWork } from '../../../src/admission/core/background.js'
import { MOST_SKEW_MS, Record } from './record.js'
import { Replica, seeded, World } from './world.js'

const DAY = 86_400_000
const START = Date.parse('2027-01-20T12:00Z')
const STEPS = 80
const LEASE_MS = 6000
const MOST_JUMPS = 3
/** Each jump and each moved anchor may end a period. */
const KEPT = 12
const THRESHOLDS = [0.5, 1]
const ROLLOVER = 150
/** How long an expiring grant may last: less than a hold, or past the period's end. */
const LIVES_MS = [LEASE_MS, DAY]
const KEYS = ['fixed', 'changing', 'prepaid']
const ENDINGS = ['served', 'served', 'failed', 'refused', 'left', 'late']

class Simulation {
  record = new Record()
  /** Calls that have been admitted, and have more to do. */
  running = []
  jumps = 0

  constructor(seed, hasExpiries) {
    this.hasExpiries = hasExpiries
    this.guesses = seed % 4 < 2
    const random = seeded(seed)
    this.random = random
    this.world = new World(random, START)
    this.onFailure = [undefined, 'local', 'open'][random(3)]
    this.mayCrash = random(2) === 0
    this.plans = {
      fixed: { limit: 400, anchor: 0, thresholds: THRESHOLDS },
      changing: { limit: 400, anchor: 0 },
      prepaid: { limit: [0, 100][random(2)], anchor: 0, hasCredits: true },
    }
    if (hasExpiries) {
      this.plans.fixed = { limit: 400, anchor: 0, rollover: ROLLOVER }
      this.plans.prepaid.limit = 0
    }
    this.auditor = this.gateOn(this.world.directStore())
    this.replicas = [1, 2, 3].map(() => this.start())
  }

  pick(items) {
    return items[this.random(items.length)]
  }

  gateOn(store) {
    return quota({
      name: 'tokens',
      period: 'day',
      limit: (key) => this.plans[key].limit,
      anchor: (key) => this.plans[key].anchor,
      keepPeriods: KEPT,
      leaseMs: LEASE_MS,
      rollover: this.hasExpiries ? ROLLOVER : 0,
      thresholds: THRESHOLDS,
      onThreshold: ({ key, threshold, usage }) =>
        this.record.thresholds.push(`${key} ${usage.fromMs} ${threshold}`),
      onLostSettlement: (lost) => this.record.lost.push(lost),
      store,
    })
  }

  start() {
    const replica = new Replica(this.world, this.onFailure, this.guesses)
    return Object.assign(replica, { gate: this.gateOn(replica.store) })
  }

  /** One call or, now and then, a burst whose writes overlap with each other and with the end of an earlier call. */
  admitSome(replica) {
    const key = this.pick(KEYS)
    const earlier = this.running.find((call) => call.key === key && call.replica === replica)
    this.admit(replica, key)
    if (this.random(4) > 0) return
    this.admit(replica, key)
    if (earlier) this.work(earlier)
    this.admit(replica, key)
  }

  admit(replica, key) {
    const { world, random } = this
    const units = 1 + random(100)
    const kind = this.pick(['cost', 'cost', 'reserve', 'reserve', 'at once'])
    const atOnce = kind === 'at once' ? units : 0
    const call = {
      key,
      replica,
      kind,
      fromMs: world.wall(),
      toMs: Infinity,
      due: 0,
      saved: 0,
      spent: 0,
      atOnce,
    }
    this.record.calls.push(call)
    const ticket = atOnce ? { key, cost: units } : { key, [kind]: units, hold: true }
    void Promise.resolve(replica.gate.enter(ticket)).then((permit) => {
      if (!permit.ok) return
      this.running.push(Object.assign(call, { permit, units, due: atOnce, toMs: world.wall() }))
    })
  }

  /** The next thing that a handler does. What it owes follows the manual, and not the quota's code. */
  work(call) {
    const { permit, kind } = call
    const action = kind === 'at once' ? 'settle' : this.pick(['spend', 'spend', 'settle', 'release'])
    if (action === 'spend') {
      const units = 1 + this.random(20)
      call.due = call.spent += units
      return permit.spend(units)
    }
    this.running.splice(this.running.indexOf(call), 1)
    const ending = { kind: this.pick(ENDINGS) }
    if (action === 'settle') {
      call.due = call.spent + this.random(80)
      if (kind === 'at once') call.atOnce = Math.max(call.atOnce, call.units)
      permit.settle(call.due)
    } else if (call.spent === 0 && kind === 'cost' && ending.kind === 'served') call.due = call.units
    permit.release('ok', ending)
  }

  /** Sends a grant or an adjustment, which may have been sent before. */
  async change(gate, id) {
    const { changes } = this.record
    const amount = 1 + this.random(50)
    const kinds = ['granted', this.hasExpiries ? 'expiring' : 'granted', 'adjusted']
    if (!changes.has(id)) changes.set(id, { key: 'prepaid', [this.pick(kinds)]: amount, firsts: 0 })
    const change = changes.get(id)
    const expiresAt = change.expiring ? this.world.wall() + 1 + this.random(this.pick(LIVES_MS)) : Infinity
    const isFirst = await (change.adjusted
      ? gate.adjust(change.key, change.adjusted, { id })
      : gate.grant(change.key, change.granted ?? change.expiring, { id, expiresAt }))
    change.firsts += Number(isFirst)
  }

  async fault(replica) {
    const { world, random, plans } = this
    await this.pick([
      () => (world.isDown = !world.isDown),
      () => (world.faultsPer100 = this.pick([0, 10, 50])),
      () => (replica.isCutOff = !replica.isCutOff),
      () => (replica.isRunning ? replica.freeze() : replica.thaw()),
      () => (replica.skewMs = random(2 * MOST_SKEW_MS) - MOST_SKEW_MS),
      () => (plans.changing.limit = this.pick([0, 100, 400, 2000, Infinity])),
      () => (plans.changing.anchor = world.wall() + this.pick([0, 500, -DAY / 2, 3000 - DAY])),
      () => {
        if (this.jumps++ < MOST_JUMPS)
          world.jumpedMs += Math.max(0, DAY - (world.wall() % DAY) - random(1500))
      },
      () => {
        if (!this.mayCrash) return
        replica.isDead = true
        this.replicas[this.replicas.indexOf(replica)] = this.start()
      },
      () => world.clock.advance(random(2 * LEASE_MS)),
      () => this.rest(),
    ])()
  }

  /** Ends every fault, and waits until all that is alive has saved and what is dead has lapsed. */
  async rest() {
    Object.assign(this.world, { isDown: false, faultsPer100: 0 })
    for (const replica of this.replicas) {
      replica.isCutOff = false
      replica.thaw()
    }
    await this.world.clock.advance(2 * LEASE_MS)
    this.record.atRest()
  }

  async periodsOf(key) {
    const periods = []
    while (!(periods.at(-1)?.fromMs < START - MOST_SKEW_MS))
      periods.push(await this.auditor.usage(key, { periodsAgo: periods.length }))
    return periods
  }

  async step() {
    const { random } = this
    const replica = this.pick(this.replicas)
    const call = this.pick(this.running)
    const dice = random(100)
    if (dice < 16) await this.fault(replica)
    else if (dice < 20) {
      const key = this.pick(KEYS)
      this.record.checkNoOvercharge(key, await this.periodsOf(key))
    } else if (dice < 56 && call?.replica.isRunning) this.work(call)
    else if (!replica.isRunning) return
    else if (dice < 70) this.change(replica.gate, `change ${random(9)}`).catch(() => {})
    else this.admitSome(replica)
    if (random(2)) await this.world.clock.advance(random(this.pick([5, 5, 400])))
  }

  /** Goes to the next period, and then to when every grant that can expire has. */
  async outliveGrants() {
    this.world.jumpedMs += DAY
    this.record.checkRollover('fixed', await this.periodsOf('fixed'), this.plans.fixed)
    this.world.jumpedMs += DAY
  }

  async run() {
    const { record, random } = this
    record.changes.set('opening', { key: 'prepaid', granted: 1e6, firsts: 0 })
    await this.change(this.auditor, 'opening')
    this.world.faultsPer100 = [0, 10, 30][random(3)]
    for (let step = 0; step < STEPS; step++) await this.step()

    await this.rest()
    this.running = this.running.filter(({ replica }) => !replica.isDead)
    while (this.running.length > 0) this.work(this.running[0])
    await this.rest()
    for (const id of record.changes.keys()) await this.change(this.auditor, id)
    if (this.hasExpiries) await this.outliveGrants()
    for (const key of KEYS) record.checkBooks(key, await this.periodsOf(key), this.plans[key])
    record.checkEvents()
    return record.calls.filter(({ permit }) => permit).length
  }
}

/** Resolves to how many calls were served. With `hasExpiries`, allowances roll over and some grants run out. */
export async function simulate(seed, { hasExpiries = false } = {}) {
  try {
    return await new Simulation(seed, hasExpiries).run()
  } catch (cause) {
    throw new Error(`seed ${seed}: ${cause.message}`, { cause })
  } finally {
    // The replicas that were killed share this process.
    unsavedWork.clear()
    backgroundWork.clear()
  }
}
