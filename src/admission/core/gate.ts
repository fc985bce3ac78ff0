/// <reference lib="esnext.disposable" preserve="true" />

// The one contract every limit keeps. A gate knows nothing of HTTP, so a route, an outbound call and a
// nightly job can draw on the same budget. The layers know of a gate only what is written here.

import type { Clock } from './clock.js'

/** Why a gate said no. It is also the `code` of the HTTP refusal. */
export type Reason =
  | 'rate_limited'
  | 'quota_exceeded'
  | 'too_many_concurrent'
  | 'server_busy'
  | 'server_full'
  | 'request_timeout'
  | 'store_unavailable'
  | 'circuit_open'

/** Under overload `sheddable` work is refused first and `critical` work last. */
export type Priority = 'critical' | 'normal' | 'sheddable'

/** How admitted work ended. `ignored` says nothing about the health of what was called. */
export type Outcome = 'ok' | 'failed' | 'ignored'

/** How a call ended. A layer tells each permit once the work, and any stream that it answered with, is over. */
export interface Ending {
  /**
   * - `served`: the work answered, below 500. So it did if the caller then left, even halfway through a stream.
   * - `failed`: it threw, answered 5xx, or its stream broke.
   * - `refused`: another gate said no, or there was no work to do, as for a preflight or an unknown route.
   * - `left`: the caller went away, and the work stopped or never started.
   * - `late`: a time limit answered in its place.
   */
  readonly kind: 'served' | 'failed' | 'refused' | 'left' | 'late'
  /** What that says of the work's health, or of an attempt, with the `failed` option taken into account. */
  readonly outcome: Outcome
  /** What the `failed` option said, if it was asked. */
  readonly failed?: boolean | undefined
  /**
   * What `refundWhen` said, if it was asked. It is also true when the layer that took the permit did not let the
   * call through. If it is true, `settle(0)` has just been called.
   */
  readonly refund?: boolean | undefined
}

/** The options of a layer that mean something to some gates only. */
export type GateOption = 'key' | 'cost' | 'reserve' | 'priority' | 'failed' | 'refundWhen'

/** What a caller shows at a gate. Each gate reads the fields that concern it. */
export interface Ticket {
  /** Whose budget pays. Without a key, callers share one rate or quota, and `maxPerKey` does not apply. */
  key?: string | undefined
  /** Units to charge, 1 by default. Cost 0 only looks. */
  cost?: number | undefined
  /** In place of `cost`: the most that the work may use. Only what is spent or settled is charged. */
  reserve?: number | undefined
  /**
   * True if a layer gave the `cost` or `reserve` and will end the permit, so the amount can be held until then. False
   * from middleware that gave neither. It too will end the permit, and keeps a Worker running for the writes.
   */
  hold?: boolean | undefined
  priority?: Priority | undefined
  /** The kind of work, from a small fixed set such as route patterns. `overload` learns each apart. */
  route?: string | undefined
  /** Where an outbound Request is going, as in `https://api.example`. */
  origin?: string | undefined
  /** Ends a wait: `enter` then rejects with the signal's reason. */
  signal?: AbortSignal | undefined
  /** The caller will go ahead either way: do not make it wait, and count a refusal under `wouldRefuse`. */
  dryRun?: boolean | undefined
  /** For a rate: this caller's own numbers, in place of the gate's. */
  override?: { limit?: number | undefined; windowMs?: number | undefined } | undefined
  /** Given when several gates with the same `batchesWith` are entered together. */
  batch?: Batch | undefined
}

/** Collects the charges of several gates, so that their store can make all of them or none. */
export interface Batch {
  /**
   * Call it before `enter` first awaits. Once every gate has been entered, the first `run` given is called with
   * all the items, and each gate gets the result at its item's position.
   */
  add<Item, Result>(item: Item, run: (items: Item[]) => MaybePromise<Result[]>): Promise<Result>
}

/** What is left of a rate or a quota. */
export interface Budget {
  limit: number
  windowMs: number
  remaining: number
  /** Time until the budget is full again. */
  resetMs: number
  /** Set by `peek` when the store is unavailable, and these figures are not its own. */
  estimated?: true
}

/** Leave to go ahead. Disposing it releases it as `ignored`. */
export interface Permit extends Disposable {
  readonly ok: true
  readonly budget?: Budget | undefined
  /**
   * Says that the work has ended. Only the first call counts. Layers give the `ending` too, and if they get a
   * promise, such as a store's write, the answer waits a moment for it.
   */
  release(outcome?: Outcome, ending?: Ending): unknown
  /** Corrects the charge to what the work really cost, before or after the release. A refund is `settle(0)`. */
  settle?(actualCost: number): unknown
  /** Adds to what the work has used so far. */
  spend?(units: number): void
  /**
   * For a gate that `bills`: the answer has become a 5xx since the release, so the price is not due. What is spent or
   * settled still is. Without it, a layer calls `settle(0)`.
   */
  waive?(): unknown
  /** How much of the ticket's `reserve` was there to take. */
  readonly reserved?: number | undefined
  /** The time over which `budget.remaining` may be spent, for the RateLimit field. `budget.resetMs` by default. */
  readonly horizonMs?: number | undefined
  /** Says that the permit will outlive the request that took it. `keep` calls this. */
  detach?(): void
}

/** A no. It was charged nothing, and disposing it does nothing. */
export interface Refusal extends Disposable {
  readonly ok: false
  /** The name of the gate that refused. */
  readonly gate: string
  readonly reason: Reason
  /** A sentence for the caller. */
  readonly detail?: string | undefined
  /** From a rate or a quota this is exact: the same call passes then, and no sooner. */
  readonly retryAfterMs?: number | undefined
  /** Waiting will not help: the cost can never fit. */
  readonly never?: true | undefined
  readonly budget?: Budget | undefined
  /** A finer word than `reason`, from a small fixed set. It is for the operator, and never sent to the caller. */
  readonly cause?: string | undefined
  /** The kind of work that was refused, such as `GET /users/:id`. */
  readonly route?: string | undefined
}

export type Entry<P extends Permit = Permit> = P | Refusal

/** What `enter` would answer. */
export interface Preview {
  readonly ok: boolean
  /** The caller would have to queue. */
  readonly waits?: boolean | undefined
  /** `Infinity` if waiting will not help. */
  readonly retryAfterMs?: number | undefined
  readonly budget?: Budget | undefined
  readonly horizonMs?: number | undefined
}

/** Where one key stands with a gate. Each gate adds figures of its own. */
export interface Standing {
  limited: boolean
  retryAfterMs?: number | undefined
}

export type ReasonCounts = Partial<Record<Reason, number>>

/** A snapshot of one gate in this process. The optional fields appear where they apply. */
export interface Stats {
  admitted: number
  refused: ReasonCounts
  /** Slots held now. Rates and quotas hold nothing, so theirs is 0. */
  active: number
  peak: number
  waiting: number
  /** Waits that ran out. Each is also counted in `refused`. */
  timeouts?: number
  /** Refusals that a dry run let through. */
  wouldRefuse?: ReasonCounts
  /** The bound in force. */
  limit?: number
  /** The time that a rate's or a quota's `limit` is for. */
  windowMs?: number
  /** A deadline's length. */
  deadlineMs?: number
  /** Work still running after its deadline has answered. */
  overdue?: number
  /** Operations that a shared store could not serve. */
  storeFailures?: number
  /** Whether a shared store answered when it was last asked. */
  storeAvailable?: boolean
  /** Keys tracked in this process's memory. */
  keys?: number
  /** Requests that repeated an idempotency key, by what they were told. */
  repeats?: Partial<Record<'replayed' | 'in_progress' | 'mismatch' | 'unknown' | 'not_replayable', number>>
  /** A breaker's position. */
  state?: 'closed' | 'open' | 'half-open'
  /** What a load shedder is watching. */
  resources?: ResourceStats[]
  /** A load shedder's last few changes of a state or a limit, oldest first. */
  changes?: ResourceChange[]
}

export interface ResourceChange {
  /** By the gate's clock. */
  atMs: number
  resource: string
  state: string
  limit?: number
  /** A sentence for an operator. */
  reason: string
}

/** Something that work queues for: the event loop, a declared queue, or a dependency inferred from latency. */
export interface ResourceStats {
  name: string
  state: string
  /** How many requests may use it at once, while that is limited. */
  limit?: number
  /** How long work now waits for it. */
  waitMs: number
}

export type MaybePromise<T> = T | Promise<T>

/** Runs inside `enter`, so it must be quick and must not throw. */
export type RefusalListener = (refusal: Refusal, ticket: Ticket | undefined) => void

export interface Gate<P extends Permit = Permit> {
  readonly name: string
  /**
   * Whether the gate counts per key. Layers demand a key when true, and look for none when false. Left out, they
   * pass the client's address if there is one.
   */
  readonly perKey?: boolean
  /** The options that the gate honours. A layer that is given another throws. Left out, all but `reserve`. */
  readonly honours?: readonly GateOption[] | undefined
  /** Answers synchronously whenever nothing had to wait. */
  enter(ticket?: Ticket): MaybePromise<Entry<P>>
  stats(): Stats

  /** Says what `enter` would answer, and charges, holds and counts nothing. A caller who could queue is `ok`. */
  check?(ticket?: Ticket): MaybePromise<Preview>
  /** For `lookUp`. Charges nothing, and rejects if the store cannot be read. */
  standing?(key: string): MaybePromise<Standing>
  /**
   * The refusal, counted, that `enter` is sure to give a call of this route and of normal priority. Layers with no
   * `key` or `priority` option ask before they do anything costly.
   */
  fastReject?(route: string | undefined): Refusal | undefined
  /** True if the gate only charges: it never queues, and its permits hold nothing. Such gates are entered last. */
  readonly metered?: boolean | undefined
  /**
   * True if the gate charges for service, as a quota does. Its permit ends only once the answer is certain, and
   * under a fixed key its budget is the server's own, which callers are not told of.
   */
  readonly bills?: boolean | undefined
  /** True if a 5xx is not what the gate means by a failure, so that `admit` must be given `failed`. */
  readonly needsFailed?: boolean | undefined
  /** Gates that never queue and name the same object here, such as their store, get one `ticket.batch`. */
  readonly batchesWith?: object | undefined
  /** Told when `admit` takes the gate: at start-up or, if a function chooses it, when that first does. */
  onMount?(isChosen: boolean): void
  /** Told of every request that reaches its layer, even one that is skipped or exempt. */
  onArrival?(isNewConnection: boolean): void
  /** What a request that has released its permit should wait for before it answers, if anything. */
  beforeResponse?(): Promise<void> | undefined
  /** Calls the listener with each refusal that the gate counts from now on. Metrics and the inspector use it. */
  watchRefusals?(listener: RefusalListener): void
  /** The clock that the gate's times count from, if it is not the system's. */
  readonly clock?: Clock | undefined
}

/** A gate or layer whose numbers can be changed while it runs. */
export interface Configurable<Numbers> {
  /** Checks the numbers like options, then applies them all or none. Holders, waiters and spent budgets stay. */
  configure(numbers: { [Name in keyof Numbers]?: Numbers[Name] | undefined }): void
}
