import { describe, expect, test } from 'vitest'
import { Probe } from '../../../src/admission/overload/limit/probe.js'
import { findQueue } from '../../../src/admission/overload/limit/queueing.js'
import { Steering } from '../../../src/admission/overload/limit/steering.js'
import { Window } from '../../../src/admission/overload/limit/window.js'
import { fairShare } from '../../../src/admission/overload/shares.js'

test('a fair share is what is left for the greedy once the modest have all they ask', () => {
  expect(fairShare([1, 2, 50, 100], 23)).toBe(10)
  expect(fairShare([1, 2, 50], 53)).toBe(Infinity)
})

describe('findQueue', () => {
  /** What is known at `now` of requests that start every millisecond. */
  function search(latencyMs, now) {
    const runs = []
    const running = (at) => runs.filter((run) => run.startedAt + latencyMs(run.startedAt) > at).length
    for (let at = 0; at < now; at++) {
      runs.push({
        startedAt: at,
        crowd: running(at),
        tookMs: at + latencyMs(at) > now ? Infinity : latencyMs(at),
      })
    }
    return findQueue(runs, running(now), now)
  }

  test('finds latency that keeps climbing, and the crowd and latency from before', () => {
    const onset = search((at) => 20 + Math.max(0, at - 500), 1000)
    expect(onset.usualMs).toBeCloseTo(20, 0)
    expect(onset.crowd).toBeLessThan(30)
  })

  test.each([
    ['is long', () => 400],
    ['is uneven', (at) => (at % 10 ? 5 : 600)],
    ['steps up once', (at) => (at < 500 ? 20 : 200)],
  ])('finds nothing in latency that %s', (_, latencyMs) => {
    for (const now of [300, 600, 700, 1000]) expect(search(latencyMs, now)).toBeUndefined()
  })
})

test('a probe waits for the slow requests of its sample', () => {
  const probe = new Probe()
  const runs = Array.from({ length: 48 }, (_, at) => ({
    startedAt: at,
    crowd: 0,
    tookMs: at ? 20 : Infinity,
  }))
  for (const run of runs) probe.start(run)
  probe.read(67, 1000)
  expect(probe.baseline).toBeUndefined()
  runs[0].tookMs = 68
  probe.read(68, 1000)
  expect(probe.baseline.meanMs).toBe(21)
})

test.each([
  ['holds at its target', 40, 1, 20],
  ['falls above it', 50, 1, 20 * Math.sqrt(40 / 50)],
  ['rises below it', 30, 1, 20 * Math.sqrt(40 / 30)],
  ['bears a longer queue for a stronger claim', 60, 2, 20],
])('a steered limit %s', (_, latencyMs, claim, limit) => {
  const steering = new Steering({ meanMs: 20, deviationMs: 0, slackMs: 20 }, 10, 0)
  const window = new Window(0)
  window.add(latencyMs)
  steering.steer(window, claim, 50)
  expect(steering.limit).toBeCloseTo(limit)
})
