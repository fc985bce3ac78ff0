// What is measured on several stores. Lists of stores are in the order of `BUILDS`.

import type { Entry, Store } from '../../src/index.js'
import { markdownTable } from '../support/table.js'
import { BUILDS, type Build } from './builds.js'
import { besideBoth, type Call, type Rounds, race, ratioOf, speedOf, whole } from './rounds.js'

export const LIMIT = 1_000_000
export const WINDOW_S = 3600
const CALLERS = 48

export const WORKLOADS = [
  [`${CALLERS} callers, 5,000 keys`, CALLERS, 5000],
  [`${CALLERS} callers, one key`, CALLERS, 1],
  ['A lone caller, 5,000 keys', 1, 5000],
] as const

function admitted<Permit extends Entry & { ok: true }>(entry: Permit | (Entry & { ok: false })): Permit {
  if (!entry.ok) throw new Error(`refused: ${entry.reason}`)
  return entry
}

/** Jumps about, so that neighbouring calls do not share a page. */
export const keyOf = (n: number, keys: number): string => `${(n * 7919) % keys}`

/** A fixed window is what the peers count, and its rows outlive the run as theirs do. */
export function decisions({ rate }: Build, store: Store, keys: number): Call {
  const gate = rate({
    name: 'api',
    algorithm: 'fixed-window',
    limit: LIMIT,
    windowMs: WINDOW_S * 1000,
    store,
  })
  return async (n) => admitted(await gate.enter({ key: keyOf(n, keys) }))
}

async function turns({ slots }: Build, store: Store, held: number): Promise<Call> {
  const gate = slots({ name: 'jobs', max: LIMIT, maxPerKey: LIMIT, leaseMs: WINDOW_S * 1000, store })
  const take = async (n: number) => admitted(await gate.enter({ key: keyOf(n, held) })).handOver()
  await Promise.all(Array.from({ length: held }, (_, n) => take(n)))
  return async (n) => gate.release(await take(n))
}

export async function besidePeer(
  stores: Store[],
  peer: { consume(key: string): Promise<unknown> },
): Promise<string> {
  const rows: [string, Rounds[]][] = []
  for (const [title, callers, keys] of WORKLOADS) {
    const ours = BUILDS.map((build, index) => decisions(build, stores[index] as Store, keys))
    rows.push([title, await race([...ours, (n) => peer.consume(keyOf(n, keys))], callers)])
  }
  return besideBoth(rows)
}

/** Makes a store of this build on a new table, in which each of the keys from '0' up has the row. */
export type Fill = (build: Build, keys: number, row: { value: string; expiresAtMs: number }) => Promise<Store>

export async function asItGrows(fill: Fill): Promise<string> {
  // The row that the gate itself would have left in this window.
  const expiresAtMs = Math.ceil(Date.now() / (WINDOW_S * 1000)) * WINDOW_S * 1000
  const value = JSON.stringify([expiresAtMs, [expiresAtMs * 1000, Date.now() * 1000, 1]])
  const rows: string[][] = []

  async function compare(title: string, calls: Call[]): Promise<void> {
    const [ours, released] = (await race(calls, CALLERS)) as [Rounds, Rounds]
    rows.push([title, speedOf(ours), ratioOf(ours, released)])
  }

  for (const [keys, held] of [
    [10_000, 100],
    [1_000_000, 20_000],
  ] as const) {
    const [rates, leases]: [Call[], Call[]] = [[], []]
    for (const build of BUILDS) {
      const store = await fill(build, keys, { value, expiresAtMs })
      rates.push(decisions(build, store, keys))
      leases.push(await turns(build, store, held))
    }
    await compare(`Decisions, over ${whole(keys)} keys`, rates)
    await compare(`Slots taken and released, with ${whole(held)} held`, leases)
  }
  return markdownTable([`${CALLERS} callers`, 'A second', 'Over 0.2.0 (quartiles)'], rows)
}
