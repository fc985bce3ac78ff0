// The ladder whose steps are requests a second. No load is sent to a URL that fails a single request, and
// no step inherits the backlog of the one before.

import { setTimeout as sleep } from 'node:timers/promises'
import { type ClimbOptions, climb, type Ladder, type Measurement } from '../climb.js'
import { offerLoad } from '../generator.js'
import { ask } from '../load/ask.js'
import { explainConnection, explainStatus } from './diagnosis.js'
import type { Plan } from './plan.js'

const PATIENCE_MS = 30_000
const MOST_WARM_CONNECTIONS = 1000

export async function climbRates(
  plan: Plan,
  hooks: Pick<ClimbOptions, 'signal' | 'onStepStart' | 'onStepEnd'>,
): Promise<Ladder> {
  const { url, request, tls, budgetMs, timeoutMs } = plan
  const { signal } = hooks
  const patienceMs = Math.max(PATIENCE_MS, timeoutMs)
  let idleLatencyMs: number | undefined

  async function askOnce(): Promise<{ status: number; latencyMs: number }> {
    const { outcome, latencyMs, cause } = await ask(url, request, { timeoutMs: patienceMs, tls, signal })
    if (typeof outcome === 'number') return { status: outcome, latencyMs }
    if (outcome === 'timedOut') throw new Error(`${url.host} gave no whole answer in ${patienceMs / 1000} s`)
    throw new Error(explainConnection(url, cause))
  }

  async function ready(): Promise<void> {
    if (idleLatencyMs === undefined) {
      const { status, latencyMs } = await askOnce()
      if (status < 200 || status >= 300) throw new Error(explainStatus(status))
      idleLatencyMs = latencyMs
      return
    }
    const quickMs = Math.max(budgetMs, 2 * idleLatencyMs)
    const giveUpAt = performance.now() + patienceMs
    while ((await askOnce()).latencyMs > quickMs && performance.now() < giveUpAt) {
      await sleep(100, undefined, { signal })
    }
  }

  async function measure(ratePerSecond: number): Promise<Measurement> {
    await ready()
    // More than this cannot be in flight, because clients give up.
    const mostInFlight = Math.ceil((ratePerSecond * timeoutMs) / 1000)
    const { classes, series, health, aborted, generator, ...summary } = await offerLoad({
      url,
      requests: [request],
      ratePerSecond,
      durationMs: plan.stepMs,
      connections: plan.fresh ? 'fresh' : Math.min(mostInFlight, MOST_WARM_CONNECTIONS),
      seed: ratePerSecond,
      timeoutMs,
      tls,
      signal,
    }).catch((cause) => {
      throw new Error(explainConnection(url, cause))
    })
    const late = generator.behind || generator.lagP99Ms > budgetMs / 2
    return { ...summary, generatorBehind: late && !generator.serverFailedFirst }
  }

  return climb({ start: plan.startRate, max: plan.maxRate, factor: plan.factor, budgetMs, measure, ...hooks })
}
