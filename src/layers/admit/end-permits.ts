// When each permit of a request ends:
//
//   with the handler                a rate, a gate that judges the answer, and a slot before a plain body
//   with a streamed body            a slot, a quota, and a rate's reservation
//   once the answer is certain      a quota at the earliest, since a deadline may yet answer on the way out
//
// A handler that a time limit has answered for keeps all of them until it has really ended.

import type { Env } from 'hono'
import { track } from '../../admission/core/background.js'
import { sleep, systemClock } from '../../admission/core/clock.js'
import type { MaybePromise } from '../../admission/core/gate.js'
import { andThen, inOrder } from '../../admission/core/maybe-promise.js'
import { FAULT, type Report } from '../../engine/outcome.js'
import { briefly, end, writesOf } from '../../engine/permits.js'
import { writeLimitFields } from '../limit-fields.js'
import { answerEscapedRefusal } from '../refusal-response.js'
import { answerOf, type RequestAcquisition } from '../request-state.js'
import { type BodyEnd, whenBodyEnds } from '../runtime/body-ending.js'
import { isStreaming } from '../runtime/streaming.js'
import { outliveCancellation } from '../runtime/workers.js'
import { refundIfAnswerFails } from './late-refund.js'
import { type Admitted, askApp, asksApp, reportOf, type Thrown } from './report.js'

/** How long a stream's source is given to settle, once its client has left. */
const TIME_TO_SETTLE_MS = 1000

/** A client that leaves halfway through has been served. */
const UNSERVED: { [How in BodyEnd]?: Report['kind'] } = {
  broken: 'failed',
  suspect: 'failed',
  unsent: 'left',
}

type Held = readonly RequestAcquisition[]

const bills = ({ gate }: RequestAcquisition): boolean => gate.bills === true
const hasMoreToDo = ({ isDone, writing, entry }: RequestAcquisition): unknown =>
  entry?.budget || writing || (entry?.ok && !isDone)
const pause = ({ gate }: RequestAcquisition): unknown => gate.beforeResponse?.()

/** Lockouts, breakers and shedders judge the answer, and have no use for what follows it. */
function followsStream({ gate, ticket }: RequestAcquisition): boolean {
  if (gate.bills || ticket?.reserve !== undefined) return true
  return !gate.metered && !gate.needsFailed && !gate.onArrival && !gate.honours?.includes('failed')
}

/** To be called when `next()` has returned. Throws again what it threw. */
export function endPermits<E extends Env>(call: Admitted<E>, thrown: Thrown): MaybePromise<void> {
  const { c, state } = call
  if (!state.hasAbandonedWork)
    return thrown || c.error || asksApp(call) ? judge(call, thrown) : conclude(call, reportOf(call, false))

  writeFields(call)
  function fail(error: unknown): void {
    if (error === thrown?.error) return
    end(call.acquisitions, FAULT)
    console.error(error)
  }
  const ending = new Promise<void>((resolve) => {
    state.afterWork(() => resolve(track(judge(call, thrown).catch(fail))))
  })
  outliveCancellation(c, ending)
  if (thrown) throw thrown.error
}

async function judge<E extends Env>(call: Admitted<E>, thrown: Thrown): Promise<void> {
  if (call.c.error && !call.state.isLate) await answerEscapedRefusal(call.c)
  const report = reportOf(call, thrown !== undefined)
  let refund: boolean | undefined
  try {
    if (asksApp(call)) refund = await askApp(call, thrown)
  } catch (error) {
    await conclude(call, { kind: report.kind === 'served' ? 'failed' : report.kind, answer: 'fault' })
    throw error
  }
  await conclude(call, { ...report, refund })
  if (thrown) throw thrown.error
}

function conclude<E extends Env>(call: Admitted<E>, report: Report): MaybePromise<void> {
  const { c, state, settings, acquisitions: held } = call
  const { until, outliving } = settings
  const isAskedFor = until === 'body' || outliving !== undefined
  if (until === 'handler' || (settings.onlyCounts && !isAskedFor) || !answerOf(c) || state.seal)
    return endWithHandler(call, held, report)

  const lasting = held.filter((each) => {
    const isOpen = each.entry?.ok && !each.isDone && !(report.refund && each.entry.settle)
    return isOpen && (isAskedFor || followsStream(each))
  })
  return andThen(lasting.length > 0 && isStreaming(c.res), (isStream) => {
    if (!isStream && !(isAskedFor && lasting.length > 0)) return endWithHandler(call, held, report)
    const over = endingWithBody(call, lasting, report)
    const clock = lasting[0]?.gate.clock ?? systemClock
    if (outliving) outliving(c, over)
    else whenBodyEnds(c, over, { clock, stallMs: settings.stallMs, isStream, toLastByte: isAskedFor })
    const others = held.filter((each) => !lasting.includes(each))
    return endWithHandler(call, others, report)
  })
}

function endWithHandler<E extends Env>(call: Admitted<E>, some: Held, report: Report): MaybePromise<void> {
  const { state, acquisitions: held } = call
  end(some.some(bills) ? some.filter((each) => !bills(each)) : some, report)
  const last =
    held.some(hasMoreToDo) &&
    state.whenCertain(() => andThen(endForGood(call, some, report), () => writeFields(call)))
  return last ? last.then(() => inOrder(held, pause)) : inOrder(held, pause)
}

/** Once the answer is certain. It may have been replaced on its way out. */
function endForGood<E extends Env>(call: Admitted<E>, some: Held, report: Report): Promise<void> | undefined {
  const mayHaveChanged = some.some(bills) && (report.kind === 'served' || call.state.isLate)
  const final = mayHaveChanged ? { ...report, kind: reportOf(call, false).kind } : report
  if (mayHaveChanged && final.kind === 'served' && final.refund === undefined)
    refundIfAnswerFails(call.c, some)
  end(some, final)
  const writes = writesOf(call.acquisitions)
  if (writes) outliveCancellation(call.c, writes)
  return briefly(writes)
}

function endingWithBody<E extends Env>(call: Admitted<E>, lasting: Held, answered: Report) {
  let isOver = false
  return (how: BodyEnd): MaybePromise<void> => {
    if (isOver) return
    isOver = true
    const kind = answered.kind === 'served' && UNSERVED[how]
    // A suspect stream is no proof of a fault, or one caller's bad input could open a circuit for all.
    const report: Report = kind ? { kind, answer: how === 'broken' ? 'fault' : answered.answer } : answered
    // A `cost` stays held while the stream's source settles it. Charged at once, it could set off a threshold.
    const unsettled = lasting.filter(
      (each) => how === 'dropped' && bills(each) && each.ticket?.cost !== undefined,
    )
    if (unsettled.length > 0) {
      const ending = sleep(systemClock, TIME_TO_SETTLE_MS).then(() => endForGood(call, unsettled, report))
      outliveCancellation(call.c, track(ending))
    }
    const others = lasting.filter((each) => !unsettled.includes(each))
    return call.state.whenCertain(() => endForGood(call, others, report))
  }
}

function writeFields<E extends Env>({ c, state, settings, acquisitions }: Admitted<E>): void {
  if (!settings.headers || settings.dryRun || state.timedOut || state.seal?.isGivenBack) return
  if (acquisitions.some(({ entry }) => entry?.budget) && answerOf(c)) writeLimitFields(c, state)
}
