// The record of one request: its scope, with what its layers tell each other.

import type { Context } from 'hono'
import type { RouterRoute } from 'hono/types'
import type { Gate, MaybePromise, Refusal } from '../admission/core/gate.js'
import type { Acquisition } from '../engine/permits.js'
import { Scope } from '../engine/scope.js'
import type { FromRequest } from './layer.js'
import type { Seal } from './seal.js'

/** One gate's part in this request. */
export interface RequestAcquisition extends Acquisition {
  /** The gate, or the function that chose it, as the layer was given it. */
  readonly source: object
  /** The gate's own `failed` option. */
  readonly judge?: FromRequest<never, boolean> | undefined
  /** The budget is the server's own, and callers are told nothing of it. */
  readonly isPrivate?: boolean
  /** The gate whose cost this one shares, as a session does its address's. */
  readonly twinOf?: Gate
}

/** One admitting layer's dealings with this request. */
export interface Admission {
  readonly settings: {
    readonly gates: readonly Gate[]
    /** The layer's gates, or the functions that choose them. */
    readonly sources: readonly object[]
    readonly headers: boolean | 'legacy'
  }
  readonly dryRun: boolean
  /** Empty if the layer was skipped. */
  readonly acquisitions: readonly RequestAcquisition[]
}

export class RequestState extends Scope {
  readonly #c: Context
  /** Every layer that the request has reached. */
  readonly layers: object[] = []
  /** Outermost first. */
  readonly admissions: Admission[] = []
  /** The scope that the handler sees. A Service layer narrows it. */
  innermost: Scope = this
  /** How the client's address is found, if `resolveAddress` has said, and the address once it has been. */
  locate: ((c: Context) => string | undefined) | undefined
  address: string | undefined
  /** Hono lists them anew each time that it is asked. */
  routes: readonly RouterRoute[] | undefined
  /** The kind of work, once a layer has needed it. */
  route: string | undefined
  isNewConnection: boolean | undefined
  /** None of the app's code has run yet, so none has prepared a header. */
  isUntouched = false
  /** The deadline in force. It is typed where it is made. */
  countdown: unknown
  /** While a deadline runs: what is to be done once the answer is certain and the work has ended. */
  lastSteps: (() => MaybePromise<void>)[] | undefined
  /** The prices to give back if the answer becomes a 5xx on its way out. */
  charged: RequestAcquisition[] | undefined
  /** The answer is a refusal: a layer's, or one that escaped the handler. */
  refused = false
  /** The answer's stream was cancelled before any of it was made, as for a HEAD. */
  isDropped = false
  /** A layer has answered, or given up, without starting what comes after it. */
  isTurnedAway = false
  /** Tells the `onRefusals` hooks that the request has passed. */
  report: ((refusal: Refusal, dryRun: boolean) => void) | undefined
  /** An `onRefusal` hook is running. */
  isInHook = false
  /** The deadline has answered. */
  timedOut = false
  /** The deadline or a `timeout` layer has answered. */
  isLate = false
  /** Set before `next()` by a layer that needs the handler's own response even if it comes late. */
  wantsLateAnswer = false
  /** On an answer that was given while the handler still ran. */
  seal: Seal | undefined
  /** The RateLimit and RateLimit-Policy items that the layers have written. */
  limitFields: readonly [string, string] | undefined

  constructor(c: Context) {
    super()
    this.#c = c
  }

  override get parent(): AbortSignal {
    return this.#c.req.raw.signal
  }

  /** Node's adapter aborts with a string, which `fetch` would throw as it is, past Hono 4's `onError`. */
  protected override reasonFor(parents: unknown): unknown {
    return parents instanceof Error ? parents : new DOMException('The client has left', 'AbortError')
  }

  /** True the first time only, so that a layer mounted on an app and again on its sub-app acts once. */
  reach(layer: object): boolean {
    if (this.layers.includes(layer)) return false
    this.layers.push(layer)
    return true
  }

  /** Takes the step when no deadline can replace the answer any more, which without one is now. */
  whenCertain(step: () => MaybePromise<void>): MaybePromise<void> {
    return this.lastSteps ? void this.lastSteps.push(step) : step()
  }

  /** One step's fault must not strand the permits of the others. */
  takeLastSteps(): Promise<unknown> | undefined {
    const steps = this.lastSteps ?? []
    this.lastSteps = undefined
    let waits: Promise<unknown> | undefined
    for (const step of steps) {
      const wait = take(step)
      if (wait) waits = waits ? Promise.all([waits, wait]) : wait
    }
    return waits
  }
}

function take(step: () => MaybePromise<void>): MaybePromise<void> {
  try {
    return step()
  } catch (error) {
    return Promise.reject(error)
  }
}

// A property is several times cheaper than `c.set`, and stays out of `c.var`.
// The ES and CommonJS builds share it by its name. Raise the number in a release that changes the class above.
const STATE = Symbol.for('hono-spillway.request.2')

export function stateOf(c: Context): RequestState {
  const holder = c as Context & { [STATE]?: RequestState }
  holder[STATE] ??= new RequestState(c)
  return holder[STATE]
}

/**
 * The context's response, if it has one. Reading `c.res` would make up an empty 200, and after `return next()` to a
 * handler that gave nothing it is the context itself.
 */
export function answerOf(c: Context): Response | undefined {
  return stateOf(c).seal?.answer ?? (c.finalized && (c.res as object) !== c ? c.res : undefined)
}

/**
 * What the handler or `onError` answered, once the work has ended: see `afterWork`. After a time limit that needs
 * `wantsLateAnswer`, and is unknown if the handler ended before the early answer had left the app.
 */
export function handlersAnswer(c: Context): Response | undefined {
  const { seal, isLate } = stateOf(c)
  return (seal ? seal.isGivenBack : !isLate) ? answerOf(c) : undefined
}

/**
 * Aborts when the client leaves or the request's deadline passes. Hand it to whatever the handler waits for.
 *
 * @example
 * app.get('/odds', (c) => fetch(oddsUrl, { signal: requestSignal(c) }))
 */
export function requestSignal(c: Context): AbortSignal {
  return stateOf(c).innermost.signal
}
