// How a service's call goes through gates: a refusal is a `RefusedError`, and a caller who has left gets its reason.

import { nothing } from '../admission/core/abort.js'
import type { Gate, MaybePromise, Ticket } from '../admission/core/gate.js'
import { andThen, inOrder } from '../admission/core/maybe-promise.js'
import { acquire } from '../engine/acquire.js'
import type { Acquisition } from '../engine/permits.js'
import { run } from '../engine/runner.js'
import { RefusedError } from './refused-error.js'
import { ownFault, type Result } from './result.js'
import type { Service } from './service.js'

export interface Limit<I> {
  gate: Gate
  ticketOf(input: I, signal: AbortSignal | undefined): MaybePromise<Ticket>
}

/** `finish` has the permits to end, and gives the answer. */
export function throughGates<I, O, T>(
  { limits, dryRun = false }: { limits: readonly Limit<I>[]; dryRun?: boolean },
  inner: Service<I, O>,
  finish: (held: Acquisition[], result: Result<O>, signal: AbortSignal | undefined) => MaybePromise<T>,
): Service<I, T> {
  return async function guarded(input, signal) {
    signal?.throwIfAborted()
    const acquisitions: Acquisition[] = []
    const add = ({ gate, ticketOf }: Limit<I>): unknown =>
      andThen(ticketOf(input, signal), (ticket) => acquisitions.push({ gate, ticket, entry: undefined }))
    return run<O, T>({
      acquisitions,
      dryRun,
      acquire: () => andThen(inOrder(limits, add), () => signal?.throwIfAborted() ?? acquire(acquisitions)),
      giveUp(fault) {
        if (!fault) throw signal?.reason
        throw signal?.aborted ? fault.error : ownFault(fault.error)
      },
      whyUnwanted: () => (signal?.aborted ? 'left' : undefined),
      refuse: ([refusal]) => Promise.reject(new RefusedError(refusal)),
      wouldRefuse: nothing,
      work: () => inner(input, signal),
      finish: (result) => finish(acquisitions, result, signal),
    })
  }
}
