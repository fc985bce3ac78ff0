// How a service's call ended, and what that says about the service.

import type { Outcome } from '../admission/core/gate.js'
import { type Checker, checker } from '../admission/core/options.js'
import type { Result } from '../engine/runner.js'
import { discard, isResponse } from './http.js'
import { refusalOf } from './refused-error.js'
import type { Service } from './service.js'
import { TimeoutError } from './timeout-error.js'

export type { Result }

export interface FailureOptions<O> {
  /** Whether an output is a failure. By default only a Response of 500 or above is. */
  failed?: ((output: O) => boolean) | undefined
  /** Whether a thrown error is a failure, as all are by default. "No such row" is an answer, not a failure. */
  failedWith?: ((error: unknown) => boolean) | undefined
}

/** The checker of a layer that takes `FailureOptions` and these others. */
export function checkOptions<O>(owner: string, options: FailureOptions<O>, others: string[]): Checker {
  const check = checker(owner)
  check.known(options, [...others, 'failed', 'failedWith'])
  check.callback('failed', options.failed)
  check.callback('failedWith', options.failedWith)
  return check
}

/** Calls a service. Never rejects. */
export async function attempt<I, O>(send: Service<I, O>, input: I, signal?: AbortSignal): Promise<Result<O>> {
  try {
    return { threw: false, output: await send(input, signal) }
  } catch (error) {
    return { threw: true, error }
  }
}

export function unwrap<O>(result: Result<O>): O {
  if (result.threw) throw result.error
  return result.output
}

export function responseIn(result: Result<unknown> | undefined): Response | undefined {
  return result?.threw === false && isResponse(result.output) ? result.output : undefined
}

/** Lets go of a result that will not be returned. */
export function drop(result: Result<unknown> | undefined): void {
  discard(responseIn(result))
}

export function wasRefused(result: Result<unknown>): boolean {
  return result.threw && refusalOf(result.error) !== undefined
}

/** Of two tries, an output is better than an error, and an error than a local refusal. The other is let go. */
export function better<O>(earlier: Result<O> | undefined, later: Result<O>, errorWins = false): Result<O> {
  const keepsEarlier = earlier && (wasRefused(later) || (later.threw && !earlier.threw && !errorWins))
  drop(keepsEarlier ? later : earlier)
  return keepsEarlier ? earlier : later
}

const ownFaults = new WeakSet<object>()

/** Marks an error that a layer met before it called the service, so that no outer layer blames the service. */
export function ownFault(error: unknown): unknown {
  if (error instanceof Error) ownFaults.add(error)
  return error
}

/**
 * A refusal and a caller who has left say nothing about the service. Running out of time does. If one of the user's
 * callbacks throws, the result is dropped and the error goes to the caller.
 */
export function judge<O>(
  result: Result<O>,
  signal: AbortSignal | undefined,
  { failed = (output) => isResponse(output) && output.status >= 500, failedWith }: FailureOptions<O>,
): Outcome {
  if (wasRefused(result) || (result.threw && ownFaults.has(result.error as object))) return 'ignored'
  if (signal?.aborted) return signal.reason instanceof TimeoutError ? 'failed' : 'ignored'
  try {
    return (result.threw ? !failedWith || failedWith(result.error) : failed(result.output)) ? 'failed' : 'ok'
  } catch (error) {
    drop(result)
    throw error
  }
}
