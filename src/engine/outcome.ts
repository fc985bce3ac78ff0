// One ruling, for requests, outbound calls and messages alike, on how a call ended and what that says of the work's
// health. A refusal by another gate and a caller who has left say nothing about it. Running out of time does.

import type { Ending, Gate, Outcome } from '../admission/core/gate.js'

/** What a layer saw of a call. */
export interface Report {
  readonly kind: Ending['kind']
  /** What the work itself gave: as statuses, below 400, below 500, and the rest. `none` if it never started. */
  readonly answer: 'success' | 'rejection' | 'fault' | 'none'
  /** The call counts as refused, though no gate said no and the app's middleware has run. */
  readonly wasUnrouted?: boolean
  /** What `refundWhen` said. */
  readonly refund?: boolean | undefined
}

export const FAULT: Report = { kind: 'failed', answer: 'fault' }

export interface Circumstances {
  wasRefused: boolean
  timedOut: boolean
  wasCancelled: boolean
}

/** Work that gave its answer has served, even if nobody is left to hear it. */
export function kindOf(
  { wasRefused, timedOut, wasCancelled }: Circumstances,
  broke: boolean,
): Ending['kind'] {
  if (timedOut) return 'late'
  if (wasRefused) return 'refused'
  if (!broke) return 'served'
  return wasCancelled ? 'left' : 'failed'
}

export function outcomeFor(
  { gate, failed, provesNothing }: { gate: Gate; failed?: boolean | undefined; provesNothing?: boolean },
  { kind, answer, wasUnrouted }: Report,
): Outcome {
  // Middleware checks a password whatever the method and the path.
  if (failed && gate.needsFailed && wasUnrouted) return 'failed'
  if (kind === 'refused' || answer === 'none') return 'ignored'
  // An attempt is what `failed` says that it is, however long it took.
  if (failed || (kind === 'late' && !gate.needsFailed)) return 'failed'
  if (kind === 'left' || provesNothing) return 'ignored'
  if (failed === undefined) return answer === 'fault' ? 'failed' : 'ok'
  // An error that `failed` does not count is no success either.
  return answer === 'success' ? 'ok' : 'ignored'
}
