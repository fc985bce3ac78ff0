// Random stacks of layers against random handlers and clients, several at once, on real sockets. Afterwards nothing is
// held, each quota has charged what was served or spent, and a lockout has counted each wrong guess.
// SEED chooses other cases.

import fc from 'fast-check'
import { Hono } from 'hono'
import { HTTPException } from 'hono/http-exception'
import {
  admit,
  admitAll,
  breaker,
  createStore,
  deadline,
  guard,
  lockout,
  permitOf,
  protect,
  quota,
  rate,
  requestSignal,
  slots,
  toMiddleware,
} from 'hono-spillway'
import { manualClock } from 'hono-spillway/testing'
import { expect, onTestFinished, test, vi } from 'vitest'
import { mapDriver } from '../stores/map-driver.js'
import { deferred } from '../support/deferred.js'
import { PROTOCOLS, serveOver } from '../support/protocols.js'

const DEADLINE_MS = 1000
const MOST_AT_ONCE = 3
const key = () => 'ann'
const sharedStore = () => createStore(mapDriver(), { timeoutMs: 10_000 })

/** Each makes its gates with `gates`, which notes them. */
const LAYERS = {
  quota: (gates) => admit(gates.quota(), { key }),
  sharedQuota: (gates) => admit(gates.quota(sharedStore()), { key }),
  reserve: (gates) => admit(gates.tokens(), { key, reserve: 5 }),
  sharedReserve: (gates) => admit(gates.tokens(sharedStore()), { key, reserve: 5 }),
  lockout: (gates) => admit(gates.lockout(), { failed: (c) => c.res.status === 422 }),
  slots: (gates) => admit(gates.slots()),
  slotsToLastByte: (gates) => admit(gates.slots(), { until: 'body' }),
  rate: (gates) => admit(gates.rate(), { key }),
  breaker: (gates) => admit(gates.breaker(), { failed: async (c) => c.res.status >= 500 }),
  all: (gates) =>
    admitAll([{ gate: gates.quota(), key }, { gate: gates.slots() }, { gate: gates.rate(), key }]),
  guard: (gates) => toMiddleware(guard(gates.slots())),
  dryRun: (gates) => admit(gates.slots(0), { dryRun: true }),
  protect: (gates) => gates.note(protect({ clock: gates.clock, deadlineMs: DEADLINE_MS })),
  slow: () => async (_, next) => {
    await new Promise(setImmediate)
    await next()
  },
}

const throwing = (value) => () => {
  throw value
}

/** It gives one piece, and then waits to be told how to end. */
function streaming(end) {
  return (_, turn) => {
    const start = (body) => body.enqueue(new TextEncoder().encode('first'))
    const pull = (body) => turn.streamEnds.promise.then(() => end(body))
    return new Response(new ReadableStream({ start, pull }))
  }
}

/** Each handler, and whether it serves if it is in time. */
const HANDLERS = {
  ok: [(c) => c.text('ok'), true],
  invalid: [(c) => c.text('invalid', 422), true],
  down: [(c) => c.text('down', 502), false],
  error: [throwing(new Error('broken')), false],
  exception: [throwing(new HTTPException(500)), false],
  string: [throwing('broken'), false],
  undefined: [throwing(undefined), false],
  unsendable: [() => new Response(new ReadableStream(), { headers: { 'not a name': 'x' } }), false],
  silent: [() => undefined, false],
  stream: [streaming((body) => body.close()), true],
  brokenStream: [streaming((body) => body.error(new Error('broken'))), false],
}

/** What a handler does with a reservation, and what that costs however the request ends. */
const USES = {
  nothing: [() => {}, 0],
  spends: [(permit) => permit.spend(2), 2],
  settles: [(permit) => permit.settle(3), 3],
}

const turns = fc.record({
  use: fc.constantFrom(...Object.keys(USES)),
  handler: fc.oneof(fc.constantFrom('ok', 'invalid'), fc.constantFrom(...Object.keys(HANDLERS))),
  method: fc.constantFrom('GET', 'GET', 'POST', 'POST', 'HEAD'),
  event: fc.constantFrom('none', 'none', 'refused', 'late', 'leaves', 'leavesUnheeded', 'leavesMidway'),
})

function wasServed({ handler, method, event }) {
  if (['refused', 'late', 'leaves'].includes(event)) return false
  if (!/stream/i.test(handler)) return HANDLERS[handler][1]
  // Nothing of a stream is made for a HEAD, or for a client that has left. One that is dropped has not broken.
  return method !== 'HEAD' && event !== 'leavesUnheeded' && (handler === 'stream' || event !== 'none')
}

const wasStarted = ({ event }) => event !== 'refused'
const wasWrongGuess = (turn) => wasStarted(turn) && turn.event !== 'leaves' && turn.handler === 'invalid'

function build(names) {
  const clock = manualClock()
  const world = { clock, all: [], quotas: [], tokens: [], rates: [], lockouts: [], turns: [] }
  const noted = (gate, kind = []) => {
    for (const list of [world.all, kind]) list.push(gate)
    return gate
  }
  const daily = (store) => quota({ name: 'q', limit: 99, period: 'day', ...(store ? { store } : { clock }) })
  const gates = {
    clock,
    quota: (store) => noted(daily(store), world.quotas),
    tokens: (store) => noted(daily(store), world.tokens),
    rate: () => noted(rate({ limit: 99, windowMs: 1e9, clock }), world.rates),
    lockout: () => noted(lockout({ failures: 99, windowMs: 1e9, clock }), world.lockouts),
    slots: (max = MOST_AT_ONCE) => noted(slots({ max, clock })),
    breaker: () => noted(breaker({ failures: 99, clock })),
    note: (layer) => world.all.push(...layer.gates) && layer,
  }
  const layers = names.map((name) =>
    name === 'deadline' ? gates.note(deadline(DEADLINE_MS, { clock })) : LAYERS[name](gates),
  )
  const turnOf = (c) => world.turns[c.req.query('turn')]
  const noteAnswer = (c, next) => next().finally(turnOf(c).answered.resolve)
  const refusing = admit(slots({ max: 0 }), { skip: (c) => wasStarted(turnOf(c)) })
  world.app = new Hono().onError((_, c) => c.text('error', 500))
  world.app.all('/', noteAnswer, ...layers, refusing, async (c) => {
    const turn = turnOf(c)
    const signal = requestSignal(c)
    const left = new Promise((resolve) => signal.addEventListener('abort', resolve))
    turn.started.resolve()
    await (turn.event === 'leaves' || turn.event === 'leavesUnheeded' ? left : turn.goesOn.promise)
    await Promise.all(world.tokens.map((gate) => USES[turn.use][0](permitOf(c, gate))))
    if (turn.event === 'leaves') throw signal.reason
    return HANDLERS[turn.handler][0](c, turn)
  })
  return world
}

function start(world, call, plan) {
  const [started, goesOn, answered, streamEnds] = Array.from({ length: 4 }, () => deferred())
  const turn = { ...plan, started, goesOn, answered, streamEnds }
  return Object.assign(turn, call(`/?turn=${world.turns.push(turn) - 1}`, { method: plan.method }))
}

async function finish({ event, response, leave, goesOn, answered, streamEnds }) {
  if (event === 'leaves' || event === 'leavesUnheeded') {
    leave()
    return answered.promise
  }
  if (event !== 'late') goesOn.resolve()
  const { status, text } = await response
  if (event === 'late' || event === 'refused') expect(status).toBe(503)
  goesOn.resolve()
  if (event === 'leavesMidway') return leave()
  streamEnds.resolve()
  await text().catch(() => 'the stream broke')
}

/** All are in their handlers before any ends. Time moves once only the late ones are left. */
async function play(world, call, plans) {
  const round = plans.map((plan) => start(world, call, plan))
  await Promise.all(round.filter(wasStarted).map(({ started }) => started.promise))
  const late = round.filter(({ event }) => event === 'late')
  await Promise.all(round.filter((turn) => !late.includes(turn)).map(finish))
  if (late.length > 0) await world.clock.advance(DEADLINE_MS)
  await Promise.all(late.map(finish))
}

async function checkBooks({ clock, all, quotas, tokens, rates, lockouts, turns }) {
  await clock.advance(1)
  const stats = all.map((gate) => gate.stats())
  expect(stats.filter((each) => each.active || each.waiting || each.overdue)).toEqual([])
  const served = turns.filter(wasServed).length
  const spent = turns.filter(wasStarted).reduce((sum, { use }) => sum + USES[use][1], 0)
  for (const gate of quotas) expect(await gate.usage('ann')).toMatchObject({ used: served, reserved: 0 })
  for (const gate of tokens) expect(await gate.usage('ann')).toMatchObject({ used: spent, reserved: 0 })
  for (const gate of rates) expect((await gate.peek('ann')).remaining).toBe(99 - turns.length)
  for (const gate of lockouts)
    expect((await gate.peek('127.0.0.1')).failures).toBe(turns.filter(wasWrongGuess).length)
}

test.each(PROTOCOLS)('over %s, every ending leaves the books right', async (protocol) => {
  for (const method of ['error', 'info']) vi.spyOn(console, method).mockImplementation(() => {})
  onTestFinished(() => vi.restoreAllMocks())
  let world = build([])
  const { call } = await serveOver(protocol, { fetch: (...request) => world.app.fetch(...request) })
  // Node does not report that the client of an HTTP/2 HEAD has left.
  const canBeSeen = ({ method, event }) =>
    protocol === 'HTTP/1' || method !== 'HEAD' || !event.startsWith('leaves')
  const stacks = fc
    .array(fc.constantFrom(...Object.keys(LAYERS)), { minLength: 1, maxLength: 5 })
    .chain((names) => fc.shuffledSubarray([...names, 'deadline'], { minLength: names.length + 1 }))

  const round = fc.array(turns.filter(canBeSeen), { minLength: 1, maxLength: MOST_AT_ONCE })

  const property = fc.asyncProperty(
    stacks,
    fc.array(round, { minLength: 1, maxLength: 3 }),
    async (names, rounds) => {
      world = build(names)
      for (const plans of rounds) {
        await play(world, call, plans)
        await vi.waitFor(() => checkBooks(world), { interval: 2, timeout: 3000 })
      }
    },
  )
  await fc.assert(property, {
    seed: Number(process.env.SEED ?? 1),
    numRuns: 150,
    endOnFailure: true,
    timeout: 5000,
  })
})
