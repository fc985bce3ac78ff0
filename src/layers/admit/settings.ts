// The options that every admitting layer takes. One that none of the layer's gates could honour throws.

import type { Context, Env } from 'hono'
import type { Gate, MaybePromise } from '../../admission/core/gate.js'
import type { Checker } from '../../admission/core/options.js'
import { isGate } from '../../admission/core/ticket.js'
import { checkHonoured, honours } from '../../engine/terms.js'
import { DEFAULT_STALL_MS } from '../../engine/watch-body.js'
import { checkLayerOptions, type FromRequest, LAYER_OPTIONS, type LayerOptions } from '../layer.js'
import type { RequestAcquisition } from '../request-state.js'
import type { Outliving } from '../runtime/body-ending.js'

export interface AdmissionOptions<E extends Env = Env> extends LayerOptions<E> {
  /**
   * By default a slot or a quota's permit lasts until a streamed body has ended. With `handler` it ends when the
   * handler returns, and with `body` every permit lasts until the last byte of any body has been sent.
   */
  until?: 'handler' | 'body' | undefined
  /** While a permit waits for the body, a client that takes nothing for this long is cut off. A minute by default. */
  stallMs?: number | undefined
  /** For a lockout or a breaker: whether the request was a failure. By default a status of 500 or above is one. */
  failed?: FromRequest<E, boolean> | undefined
  /** Whether to give the charge back. By default a rate counts every attempt, and a quota charges only for service. */
  refundWhen?: FromRequest<E, boolean> | undefined
  /** `true` (the default) for the RateLimit fields, `legacy` for X-RateLimit-*, `false` for neither. */
  headers?: boolean | 'legacy' | undefined
}

export const ADMISSION_OPTIONS = [
  ...LAYER_OPTIONS,
  'until',
  'stallMs',
  'failed',
  'refundWhen',
  'headers',
] as const

export interface Acquirer<E extends Env> {
  /** The gates known so far. A layer that chooses gates per request adds to it. */
  gates: Gate[]
  /** The gates, or the functions that choose them. */
  sources: readonly object[]
  /** Some gate is given a `reserve`. */
  reserves?: boolean | undefined
  /** Adds the request's acquisitions to `held` and enters their gates. It stops at a refusal. */
  acquire(c: Context<E>, held: RequestAcquisition[]): MaybePromise<void>
  /** What the permits last for, in place of the body. */
  outliving?: Outliving | undefined
}

/** A layer's options, checked. */
export interface Settings<E extends Env> extends AdmissionOptions<E>, Acquirer<E> {
  readonly dryRun: boolean
  readonly headers: boolean | 'legacy'
  readonly stallMs: number
  /** The layer only counts attempts, so how a request ends changes nothing. */
  readonly onlyCounts: boolean
}

const isRate = (source: object): boolean => isGate(source) && source.metered === true && !source.bills

/** Throws for an option of the whole layer that none of its gates could honour. */
function checkAgainst<E extends Env>(
  check: Checker,
  { gates, reserves }: Acquirer<E>,
  options: AdmissionOptions<E>,
): void {
  const { failed, refundWhen, headers, until, stallMs } = options
  checkHonoured(check, gates, { failed, refundWhen })
  if (headers && !gates.some((gate) => honours(gate, 'refundWhen')))
    check.fail('headers', headers, 'left out, since only a rate or a quota has figures to send')
  if (!reserves && gates.every((gate) => gate.honours && isRate(gate))) {
    if (until === 'body') check.fail('until', until, 'left out, since a rate holds nothing')
    if (stallMs) check.fail('stallMs', stallMs, 'left out, since a rate holds nothing')
  }
}

export function settingsOf<E extends Env>(
  check: Checker,
  options: AdmissionOptions<E>,
  acquirer: Acquirer<E>,
): Settings<E> {
  checkLayerOptions(check, options)
  const { until } = options
  const { gates, sources, acquire, outliving } = acquirer
  if (until !== undefined) check.oneOf('until', until, ['handler', 'body'])
  const settings: Settings<E> = {
    gates,
    sources,
    acquire,
    outliving,
    until,
    dryRun: options.dryRun ?? false,
    onRefusal: options.onRefusal,
    refundWhen: check.callback('refundWhen', options.refundWhen),
    failed: check.callback('failed', options.failed),
    headers: check.oneOf('headers', options.headers ?? true, [true, false, 'legacy']),
    stallMs: check.duration('stallMs', options.stallMs ?? DEFAULT_STALL_MS, { endless: true }),
    onlyCounts: !options.refundWhen && !acquirer.reserves && sources.every(isRate),
  }
  if (until === 'handler' && options.stallMs)
    check.fail('stallMs', options.stallMs, "left out with until: 'handler', which waits for no body")
  if (sources.every(isGate)) checkAgainst(check, acquirer, options)
  return settings
}
