// The one way in which a call goes through its gates: enter them all or none, do the work, tell the permits how it
// ended. Layers differ only in where their tickets come from, how they say no, and how they read the work's result.

import type { Ending, MaybePromise, Refusal } from '../admission/core/gate.js'
import { isPromise } from '../admission/core/maybe-promise.js'
import { acquire } from './acquire.js'
import { FAULT } from './outcome.js'
import { type Acquisition, end, refusalsOf, undo } from './permits.js'

export type Result<T> = { threw: false; output: T } | { threw: true; error: unknown }

/** One call, as its layer presents it to the runner. `T` is what the layer answers with. */
export interface Call<Output, T> {
  readonly acquisitions: readonly Acquisition[]
  /** Refusals are reported, and the work goes ahead. */
  readonly dryRun: boolean
  /** Adds the acquisitions and enters their gates, for a layer that does not have them ready. */
  acquire?(): MaybePromise<void>
  /** Asked after a wait: why nobody wants the work any more, if so. */
  whyUnwanted(): Extract<Ending['kind'], 'left' | 'late'> | undefined
  /** The answer when a gate has said no. The first refusal has the longest wait. */
  refuse(refusals: readonly [Refusal, ...Refusal[]]): MaybePromise<T>
  wouldRefuse(refusal: Refusal): MaybePromise<void>
  /** The answer when the work is not wanted, or entering has thrown. Nothing is held. */
  giveUp(fault?: { error: unknown }): MaybePromise<T>
  work(): MaybePromise<Output>
  /** Must `end` the permits, now or when whatever outlives the work is over. It may throw what the work threw. */
  finish(result: Result<Output>): MaybePromise<T>
}

/** It awaits only promises, so a call that has nothing to wait for is over by the time that this returns. */
export async function run<Output, T>(call: Call<Output, T>): Promise<T> {
  const { acquisitions, dryRun } = call
  let entering: MaybePromise<void>
  try {
    entering = call.acquire ? call.acquire() : acquire(acquisitions)
    if (entering) await entering
  } catch (error) {
    await undo(acquisitions, 'refused')
    return call.giveUp({ error })
  }

  const refusals = refusalsOf(acquisitions)
  if (refusals) {
    const undoing = undo(acquisitions, 'refused')
    if (undoing) await undoing
    if (!dryRun) return call.refuse(refusals)
    const reporting = call.wouldRefuse(refusals[0])
    if (reporting) await reporting
  }
  const whyUnwanted = entering && !dryRun && call.whyUnwanted()
  if (whyUnwanted) {
    await undo(acquisitions, whyUnwanted)
    return call.giveUp()
  }

  let result: Result<Output>
  try {
    const output = call.work()
    result = { threw: false, output: isPromise(output) ? await output : output }
  } catch (error) {
    result = { threw: true, error }
  }
  try {
    const answer = call.finish(result)
    return isPromise(answer) ? await answer : answer
  } catch (error) {
    // The layer could not read the result, so it has no answer to give and nobody else will end the permits.
    if (!result.threw || error !== result.error) end(acquisitions, FAULT)
    throw error
  }
}
