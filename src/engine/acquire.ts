// Enters a call's gates, in the order that leaves least to undo if one of them refuses. The runner undoes that.
//
// Gates are checked first, so that nobody queues for a certain no. Those that hold something or may wait are entered
// next, since undoing them costs nothing, and metered gates after them, the longest window last. Gates on one store
// go at the very end, in one batch, which needs no check.

import { nothing } from '../admission/core/abort.js'
import { systemClock } from '../admission/core/clock.js'
import type { Batch, Entry, MaybePromise, Preview } from '../admission/core/gate.js'
import { reaperFor } from '../admission/core/lease-reaper.js'
import { all, andThen, inOrder, isPromise } from '../admission/core/maybe-promise.js'
import { checker } from '../admission/core/options.js'
import { REASONS } from '../admission/core/refusal.js'
import { ON_WORKERS } from '../admission/core/runtime.js'
import { tracer } from '../admission/core/trace.js'
import { type Acquisition, isRefused } from './permits.js'

/** Synchronous unless a gate has to wait. */
export function acquire(acquisitions: readonly Acquisition[]): MaybePromise<void> {
  if (acquisitions.length === 1) return enter(acquisitions[0] as Acquisition)
  return needsChecks(acquisitions) ? checkAndEnter(acquisitions) : enterInOrder(acquisitions)
}

/** With no charge to make and no two waits to compare, as in `protect`, a check would only repeat `enter`. */
function needsChecks(acquisitions: readonly Acquisition[]): boolean {
  let checkable = 0
  for (const { gate } of acquisitions) checkable += gate.metered ? 2 : gate.check ? 1 : 0
  return checkable > 1
}

function checkAndEnter(acquisitions: readonly Acquisition[]): MaybePromise<void> {
  const wanted = acquisitions.filter(({ ticket }) => ticket)
  const store = wanted.findLast(({ gate }) => gate.batchesWith)?.gate.batchesWith
  const batched = wanted.filter(({ gate }) => store && gate.batchesWith === store)
  const others = wanted.filter((each) => !batched.includes(each))
  const metered = others.filter(({ gate }) => gate.metered)
  const holding = others.filter(({ gate }) => !gate.metered)

  const previews = new Map<Acquisition, Preview>()
  const windowOf = (each: Acquisition): number => previews.get(each)?.budget?.windowMs ?? 0
  const goesAtOnce = (each: Acquisition): boolean =>
    !each.gate.metered && !each.entry && previews.get(each)?.ok !== false && !previews.get(each)?.waits
  const steps = [
    () => enterInOrder(holding),
    // Those may have waited, and the budgets been spent meanwhile.
    () => (holding.length > 0 && metered.length > 1 ? check(metered, previews) : undefined),
    () => enterInOrder(metered.sort((a, b) => windowOf(a) - windowOf(b))),
    () => (batched.length > 1 ? enterTogether(batched) : enterInOrder(batched)),
  ]
  // The batch is checked too if its no would come after a wait or a charge, or if its wait belongs in a Retry-After.
  const checking = andThen(preview(others, previews), () =>
    check(others.every(goesAtOnce) ? [] : batched, previews),
  )
  const entering = andThen(checking, () =>
    inOrder(steps, (step) => (acquisitions.some(isRefused) ? undefined : step())),
  )
  return andThen(entering, () => {
    // A budget that was not charged is still reported.
    for (const [each, { ok, budget, horizonMs }] of previews) {
      if (ok && budget) each.entry ??= { ok, budget, horizonMs, release: nothing, [Symbol.dispose]: nothing }
    }
  })
}

function preview(some: Acquisition[], previews: Map<Acquisition, Preview>): MaybePromise<void> {
  const asked = some.map(({ gate, ticket, entry }) => (entry ? undefined : gate.check?.(ticket)))
  return andThen(all(asked), (answers) => {
    for (const [i, each] of some.entries()) if (answers[i]) previews.set(each, answers[i])
  })
}

/** Enters the gates that expect to refuse, so that they do, and count it. After one, only the longer waits matter. */
function check(some: Acquisition[], previews: Map<Acquisition, Preview>): MaybePromise<void> {
  return andThen(preview(some, previews), () => {
    const waitOf = (each: Acquisition): number =>
      Math.min(previews.get(each)?.retryAfterMs ?? 0, Number.MAX_VALUE)
    const refusing = [...previews.keys()].filter((each) => !previews.get(each)?.ok)
    refusing.sort((a, b) => waitOf(b) - waitOf(a))
    return inOrder(refusing, (each) => (waitOf(each) > 0 || !refusing.some(isRefused)) && enter(each))
  })
}

function enterInOrder(some: readonly Acquisition[], from = 0): MaybePromise<void> {
  for (let index = from; index < some.length && !some.some(isRefused); index++) {
    const entering = enter(some[index] as Acquisition)
    if (entering) return entering.then(() => enterInOrder(some, index + 1))
  }
}

/** The batch is sent once every gate has added to it, or answered without. */
async function enterTogether(some: Acquisition[]): Promise<void> {
  const items: unknown[] = []
  const awaited = new Set(some)
  let send = nothing
  const complete = new Promise<void>((resolve) => {
    send = resolve
  })
  let results: Promise<unknown[]> | undefined
  const heardFrom = (each: Acquisition): unknown => awaited.delete(each) && awaited.size === 0 && send()
  const batchFor = (each: Acquisition): Batch => ({
    async add<Item, Result>(item: Item, run: (items: Item[]) => MaybePromise<Result[]>) {
      if (awaited.size === 0) return (await run([item]))[0] as Result
      const index = items.push(item) - 1
      results ??= complete.then(() => run(items as Item[]))
      heardFrom(each)
      return (await results)[index] as Result
    },
  })
  const entering = some.map(async (each) => {
    if (each.ticket) each.ticket.batch = batchFor(each)
    try {
      await enter(each)
    } finally {
      heardFrom(each)
    }
  })
  // All must have answered before any is undone.
  await Promise.allSettled(entering)
  await Promise.all(entering)
}

function enter(acquisition: Acquisition): MaybePromise<void> {
  const { gate, ticket } = acquisition
  if (!ticket || acquisition.entry) return
  const reaper =
    !ON_WORKERS || gate.metered || ticket.dryRun ? undefined : reaperFor(gate.clock ?? systemClock)
  if (!reaper?.sweep()) return record(acquisition, gate.enter(ticket))
  // On Workers, whoever is in the way may be about to be found dead, which is worth a moment's wait.
  return andThen(gate.check?.(ticket), (preview) =>
    andThen(preview?.ok === false ? reaper.settled() : undefined, () =>
      record(acquisition, gate.enter(ticket)),
    ),
  )
}

/** Every gate's answer passes through here. */
export function record(acquisition: Acquisition, entry: MaybePromise<Entry>): MaybePromise<void> {
  const { gate, ticket } = acquisition
  if (isPromise(entry)) {
    tracer?.wait(gate.name, entry)
    return Promise.resolve(entry).then((answer) => record(acquisition, answer))
  }
  if (!entry?.ok) {
    if (!REASONS.includes(entry?.reason)) {
      const check = checker(`gate "${gate.name}"`)
      if (entry?.ok !== false) check.fail('what enter returned', entry, 'a permit or a refusal')
      check.oneOf("its refusal's reason", entry.reason, REASONS)
    }
    tracer?.refusal(entry, ticket?.dryRun === true)
  }
  acquisition.entry = entry
}
