// A value whose key has an old one: a lockout's record, a block, or a program's own. Their formats have not changed.
//
// Both can exist, if an old replica meets a key after a new one has. Two lockout records are then merged. Nothing is
// known of how to merge any other value, so the new one stands.

import type { LockRecord } from '../../lockout/record.js'
import type { ChangeAll } from '../driver.js'
import { callFor } from '../joint-call.js'
import type { Update } from '../operation.js'
import { valueName } from '../updates/plan.js'
import { updateAll } from '../updates/updater.js'
import { peekAt } from './budgets.js'
import type { Look } from './look.js'
import { DEPLOY_MS } from './survey.js'

type Stored = readonly [expiresAtMs: number | null, value: unknown]

const LOCKOUT = 'lockout1'

/** Merging the same two again changes nothing, so processes can race to do it. */
function mergeLockouts([aEnd, one]: Stored, [bEnd, other]: Stored): Stored {
  const [a, b] = [one, other] as [LockRecord, LockRecord]
  const record: LockRecord = {
    failedAtMs: [...a.failedAtMs, ...b.failedAtMs.filter((at) => !a.failedAtMs.includes(at))].sort(
      (x, y) => x - y,
    ),
    attempts: [...new Map([...a.attempts, ...b.attempts])].sort((x, y) => x[1] - y[1]),
    locks: Math.max(a.locks, b.locks),
    lockedUntilMs: Math.max(a.lockedUntilMs, b.lockedUntilMs),
  }
  return [aEnd === null || bEnd === null ? null : Math.max(aEnd, bEnd), record]
}

/** Writes the value to its new place before deleting it, and deletes it only if it has not changed meanwhile. */
async function move(
  { executor: { driver }, name, call }: Look,
  kind: string,
  from: string,
  to: string,
): Promise<void> {
  function update<Result>(key: string, change: ChangeAll<string, Result>): Promise<Result> {
    call.restart()
    return updateAll(driver, [valueName(name, key, kind)], change, callFor({ name, key }, call))
  }

  const text = await update(from, ([result]) => ({ result, writes: [] }))
  if (!text) return
  await update(to, ([there], nowMs) => {
    const [moved, found] = [JSON.parse(text) as Stored, JSON.parse(there ?? '[0]') as Stored]
    const isLive = (found[0] ?? Infinity) > nowMs
    if (isLive && kind !== LOCKOUT) return { result: 0, writes: [] }
    const stored = isLive ? mergeLockouts(found, moved) : moved
    const expiresAtMs = stored[0] === null ? undefined : Math.ceil(stored[0])
    return { result: 0, writes: [{ value: JSON.stringify(stored), expiresAtMs }] }
  })
  await update(from, ([now]) => ({ result: 0, writes: now === text ? [{ value: null }] : [] }))
}

export async function placeUpdate(look: Look, current: Update): Promise<Update | undefined> {
  const { oldKey } = look
  if (current.older) {
    const change = await current.older({
      value: (kind) => look.read(oldKey, kind),
      decide: (policy) => peekAt(look, policy, oldKey),
    })
    return change && { ...current, change }
  }

  const { kind, key = '' } = current
  if ((await look.read(oldKey, kind)) === undefined) return undefined
  if ((await look.sinceUpgradeMs()) >= DEPLOY_MS) return move(look, kind, oldKey, key).then(() => current)
  if ((await look.read(key, kind)) !== undefined) {
    if (kind !== LOCKOUT) return current
    await move(look, kind, key, oldKey)
  }
  return { ...current, key: oldKey }
}
