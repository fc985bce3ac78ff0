// One run, from warming the pool to the last answer. A driver decides when requests are due; the rest is the
// same for an open and a closed loop. No socket or timer outlives the run.

import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises'
import { Client, type ClientOptions } from './client.js'
import { type Dial, dialer } from './dial.js'
import type { Settings } from './options.js'
import { Outcomes } from './outcomes.js'
import { seededRandom, weightedPicker } from './random.js'
import { type LoadResult, recorder } from './recorder.js'
import { prepareRequest } from './request.js'

/** Times are milliseconds since the load began. */
export interface Driver {
  /** When the next request is due, as far as is known at `nowMs`. */
  nextDueMs(nowMs: number): number
  sent(): void
  /** Told of each request that ends. With it, the next request need not wait for a timer. */
  ended?(): void
}

/** A generator that is catching up still has to read its answers. */
const MOST_SENDS_PER_TURN = 256

export async function run(settings: Settings, driver: Driver): Promise<LoadResult> {
  const { url, durationMs, timeoutMs, keepAlive, signal } = settings
  const requests = settings.requests.map((request) => prepareRequest(url, request, keepAlive))
  // A stream of its own, so that changing the mix does not move the arrivals.
  const pick = weightedPicker(seededRandom(~settings.seed), requests)
  const names = requests.map(({ name }) => name)
  const record = recorder(names, durationMs, durationMs * settings.skipShare, settings.bucketMs)
  const dial = dialer(url, settings.tls)
  const probes = settings.health && prober(url, dial, settings.health)
  let startedAt = 0
  const elapsedMs = (): number => performance.now() - startedAt

  const onEnd: ClientOptions['onEnd'] = ({ request, dueAt }, outcome, latencyMs, cause) => {
    const code = outcome === 'error' ? (cause?.code ?? 'CLOSED_EARLY') : cause?.code
    record.ended(request.name, dueAt - startedAt, outcome, latencyMs, code)
    driver.ended?.()
    if (driver.ended && typeof outcome === 'number') sendDue()
  }
  const client = new Client({ dial, timeoutMs, keepAlive, maxConnections: settings.maxConnections, onEnd })

  /** Returns whether more requests are due already. */
  function sendDue(): boolean {
    for (let sends = 0; sends < MOST_SENDS_PER_TURN; sends++) {
      const nowMs = elapsedMs()
      const dueMs = driver.nextDueMs(nowMs)
      if (dueMs > nowMs || dueMs >= durationMs) return false
      driver.sent()
      record.sent(dueMs, nowMs - dueMs)
      if (nowMs - dueMs < timeoutMs) client.send(pick(), startedAt + dueMs)
      else record.ended(pick().name, dueMs, 'unsent', 0)
    }
    return true
  }

  try {
    await client.warm(settings.warm, signal)
    settings.onStart?.()
    startedAt = performance.now()
    while (!signal?.aborted) {
      const over = elapsedMs() >= durationMs
      const catchingUp = sendDue()
      client.expire(performance.now())
      probes?.tick(!over)
      if (over && !catchingUp && client.inFlight === 0 && !probes?.client.inFlight) break
      await (catchingUp ? nextTurn() : sleep(1))
    }
    const ranMs = Math.min(elapsedMs(), durationMs)
    const health = probes?.outcomes.summary(ranMs)
    return { ...record.result(ranMs), health, aborted: signal?.aborted ?? false }
  } finally {
    client.close()
    probes?.client.close()
  }
}

function prober(url: URL, dial: Dial, { path, everyMs, timeoutMs }: NonNullable<Settings['health']>) {
  const request = prepareRequest(url, { path }, false)
  const outcomes = new Outcomes()
  const onEnd: ClientOptions['onEnd'] = (_, outcome, latencyMs) => outcomes.add(outcome, latencyMs)
  const client = new Client({ dial, timeoutMs, keepAlive: false, maxConnections: Infinity, onEnd })
  let nextAt = 0
  function tick(probing: boolean): void {
    const now = performance.now()
    client.expire(now)
    if (!probing || now < nextAt) return
    nextAt = now + everyMs
    client.send(request, now)
  }
  return { client, outcomes, tick }
}
