// The runner as Hono middleware. Every admitting layer is one of these.

import type { Context, Env, Next } from 'hono'
import type { MaybePromise, Refusal } from '../../admission/core/gate.js'
import { andThen } from '../../admission/core/maybe-promise.js'
import type { Checker } from '../../admission/core/options.js'
import { refusal } from '../../admission/core/refusal.js'
import { writesOf } from '../../engine/permits.js'
import { type Call, type Result, run } from '../../engine/runner.js'
import type { Scope } from '../../engine/scope.js'
import type { GateLayer } from '../layer.js'
import { refuse, reportDryRun } from '../refusal-response.js'
import { type RequestAcquisition, type RequestState, stateOf } from '../request-state.js'
import { isNewConnection } from '../runtime/connections.js'
import { ON_WORKERS, outliveCancellation } from '../runtime/workers.js'
import { endPermits } from './end-permits.js'
import { type Admitted, asksApp } from './report.js'
import { type Acquirer, type AdmissionOptions, type Settings, settingsOf } from './settings.js'
import { MissingKey } from './ticket.js'

/** One request at one admitting layer, as the runner sees it. */
export class RequestCall<E extends Env> implements Admitted<E>, Call<void, void> {
  readonly acquisitions: RequestAcquisition[] = []
  readonly dryRun: boolean
  readonly scope: Scope

  constructor(
    readonly c: Context<E>,
    readonly next: Next,
    readonly state: RequestState,
    readonly settings: Settings<E>,
  ) {
    this.scope = state.innermost
    this.dryRun = settings.dryRun
    state.admissions.push(this)
  }

  run(): Promise<void> {
    const running = run(this)
    if (ON_WORKERS && !this.settings.onlyCounts) {
      const written = running.finally(() => writesOf(this.acquisitions))
      outliveCancellation(this.c, written)
    }
    return running
  }

  acquire(): MaybePromise<void> {
    // The deadline has answered, so nothing more is started or charged.
    if (this.state.timedOut && !this.dryRun) throw this.state.reason
    return this.settings.acquire(this.c, this.acquisitions)
  }

  whyUnwanted(): 'left' | 'late' | undefined {
    if (this.state.timedOut) return 'late'
    // A request that has only been counted goes ahead without its client, as it would with no limit.
    return !this.settings.onlyCounts && this.scope.isCancelled ? 'left' : undefined
  }

  refuse(refusals: readonly [Refusal, ...Refusal[]]): MaybePromise<void> {
    if (this.state.timedOut) return this.giveUp()
    const [first] = refusals
    const isPrivate = this.acquisitions.some(({ entry, isPrivate }) => isPrivate && entry === first)
    return refuse(this.c, first, {
      onRefusal: this.settings.onRefusal,
      violated: refusals.map(({ gate }) => gate),
      status: isPrivate ? 503 : undefined,
    })
  }

  wouldRefuse(refused: Refusal): Promise<void> {
    return reportDryRun(this.c, refused, this.settings.onRefusal)
  }

  /** A request that nobody waits for any more is answered without an error in the log. */
  giveUp(fault?: { error: unknown }): MaybePromise<void> {
    const { c, state, settings } = this
    state.isTurnedAway = true
    if (state.timedOut) return
    if (fault?.error instanceof MissingKey) {
      state.refused = true
      c.res = fault.error.response
      return
    }
    if (fault && !this.scope.isCancelled) throw fault.error
    return refuse(c, refusal(settings.gates[0]?.name ?? '', { reason: 'request_timeout' }))
  }

  work(): Promise<void> {
    this.state.isUntouched = false
    if (asksApp(this)) this.state.wantsLateAnswer = true
    return this.next()
  }

  finish(result: Result<void>): MaybePromise<void> {
    return endPermits(this, result.threw ? result : undefined)
  }
}

export function admission<E extends Env>(
  check: Checker,
  options: AdmissionOptions<E>,
  acquirer: Acquirer<E>,
): GateLayer<E> {
  const settings = settingsOf(check, options, acquirer)
  const { skip } = options
  const { gates } = acquirer
  const watching = gates.filter((gate) => gate.onArrival)

  function admit(c: Context<E>, next: Next): Promise<void> {
    const state = stateOf(c)
    if (!state.reach(admit)) return next()
    for (const gate of watching) gate.onArrival?.(isNewConnection(c))
    const call = new RequestCall(c, next, state, settings)
    if (!skip) return call.run()
    return Promise.resolve(andThen(skip(c), (isSkipped) => (isSkipped ? next() : call.run())))
  }

  return Object.assign(admit, { gates })
}
