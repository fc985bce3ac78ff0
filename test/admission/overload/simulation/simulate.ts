// Requests against the real scheduler on a simulated machine, whose poll accepts one connection in each turn as
// libuv's does. The same seed gives the same run.

import { createGate } from '../../../../src/admission/core/create-gate.js'
import { checker } from '../../../../src/admission/core/options.js'
import { declareQueues } from '../../../../src/admission/overload/resources/declared-queue.js'
import { Waiter } from '../../../../src/admission/overload/route.js'
import { Scheduler } from '../../../../src/admission/overload/scheduler.js'
import { poissonGapMs } from '../../../../src/ladder/load/random.js'
import { Machine, Timers } from './machine.js'
import { reportOn } from './report.js'

const COST_MS = { turn: 0.004, accept: 0.06, read: 0.025, answer: 0.025 }
const REDRAW_MS = 20

/**
 * `build(machine)` returns the streams of requests, by name: `{ rate, at, handle, route, priority, key, fresh, again }`.
 * A name may end in a space and a number, which the report ignores.
 *
 * - `rate` is per second, or a function of the time. `at` lists arrival times.
 * - `handle` returns the milliseconds that it awaits, if any, or is a generator of them.
 * - `again(ok)` makes each arrival a client, and says how long after an answer it asks again.
 *
 * The option `slowness(time)` multiplies what it costs to read and to answer, as code that is not yet compiled does.
 */
export function simulate(build, options) {
  const { seed, durationMs = 6000, timeoutMs = 500, seesConnections = true } = options
  const { refusalMs = COST_MS.answer, acceptMs = COST_MS.accept, slowness = () => 1 } = options
  const machine = new Machine(seed)
  const streams = Object.entries(build(machine)).map(([name, given]) => {
    const { rate, at = [], handle, route = name, priority, key, fresh = false, again, workMs } = given
    return { name: name.replace(/ \d+$/, ''), rate, at, handle, route, priority, key, fresh, again, workMs }
  })
  const queues = declareQueues(checker('simulate'), machine.queues)
  createGate('overload', (counters) => {
    machine.scheduler = new Scheduler(machine, counters, queues)
    return { enter() {} }
  })
  const { scheduler } = machine

  const arrivals = new Timers()
  const requests = []
  function send(stream, at, client) {
    if (at >= durationMs) return
    const request = {
      stream,
      at,
      client,
      heldMs: Infinity,
      tookMs: Infinity,
      ok: undefined,
      cause: undefined,
    }
    arrivals.add(at, request)
    requests.push(request)
  }
  /** Poisson arrivals have no memory, so a long gap is drawn again at intervals, by the rate at that time. */
  function sendNext(stream, from) {
    const { rate } = stream
    for (let at = from; at < durationMs; at += REDRAW_MS) {
      const gapMs = poissonGapMs(machine.random, typeof rate === 'function' ? rate(at) : rate)
      if (gapMs < REDRAW_MS) return send(stream, at + gapMs, -1)
    }
  }
  for (const stream of streams) {
    for (const [client, at] of stream.at.entries()) send(stream, at, client)
    if (stream.rate) sendNext(stream, 0)
  }

  function read(request) {
    const { route, priority, key, fresh } = request.stream
    machine.compute(COST_MS.read * slowness(machine.time))
    if (seesConnections) scheduler.pacer.onArrival(fresh)
    const askedAt = machine.time
    const entry = scheduler.enter({ route, priority, key: key?.() })
    if (!(entry instanceof Waiter)) return begin(request, entry, askedAt)
    entry.answer = (answer) => machine.microtasks.push(() => begin(request, answer, askedAt))
  }

  function begin(request, entry, askedAt) {
    request.heldMs = machine.time - askedAt
    request.cause = entry.cause
    if (!entry.ok) return answer(request, false)
    const work = request.stream.handle()
    const steps = typeof work === 'object' ? work : undefined
    const resume = () => awaitThenResume(steps?.next().value)
    function awaitThenResume(ms) {
      if (ms !== undefined) return machine.after(Math.max(ms, 0.01), resume)
      entry.release()
      if (scheduler.shouldYield()) machine.afterPoll(() => answer(request, true))
      else answer(request, true)
    }
    awaitThenResume(steps ? steps.next().value : work)
  }

  function answer(request, ok) {
    const { stream, at, client } = request
    machine.loopTime = machine.time
    machine.compute((ok ? COST_MS.answer : refusalMs) * slowness(machine.time))
    request.tookMs = machine.time - at
    request.ok = ok
    if (stream.again) send(stream, machine.time + stream.again(ok), client)
  }

  const { timers } = machine
  const endMs = durationMs + timeoutMs
  const [unaccepted, readable] = [[], []]
  while (machine.time < endMs) {
    machine.compute(COST_MS.turn)
    // As in Node, the timers go on for as long as any is due, and the sockets wait.
    machine.loopTime = machine.time
    while (timers.nextAt <= machine.loopTime) machine.run(timers.take())
    if (machine.immediates.length + unaccepted.length + readable.length === 0)
      machine.time = Math.max(machine.time, Math.min(timers.nextAt, arrivals.nextAt, endMs))
    while (arrivals.nextAt <= machine.time) {
      const request = arrivals.take()
      if (request.client < 0) sendNext(request.stream, request.at)
      ;(request.stream.fresh ? unaccepted : readable).push(request)
    }
    const accepted = unaccepted.shift()
    if (accepted) machine.compute(acceptMs)
    while (readable.length > 0) machine.run(read, readable.shift())
    if (accepted) readable.push(accepted)
    for (let due = machine.immediates.length; due > 0; due--) machine.run(machine.immediates.shift())
  }
  return reportOn(requests, machine.poolCalls, durationMs, timeoutMs)
}
