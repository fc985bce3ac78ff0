// Spares Redis a caller who is refused and keeps asking. Only time, a refund, a reset or a new plan can turn a
// no into a yes, so the same charge is refused from memory, with its wait counted down. A change made through
// this store drops the refusal at once; one made by another replica is seen within `CACHE_MS`.

import { type Policy, US_PER_MS } from '../../algorithms/algorithm.js'
import type { Verdict } from '../../algorithms/decide.js'
import type { Clock } from '../../core/clock.js'
import type { BudgetKey, Charge } from '../driver.js'
import { IdleCache } from '../idle-cache.js'
import type { Reply } from './steps.js'

const CACHE_MS = 250
const IDLE_MS = 5000
/** About what a refusal weighs, in characters. */
const ENTRY_LENGTH = 200

/** The verdict at `index` of a reply, as it stands `elapsedUs` later. */
export function verdictAt({ numbers }: Reply, index: number, elapsedUs = 0): Verdict {
  const waitUs = numbers[index] as number
  const toMs = (us: number): number => Math.max(0, Math.ceil((us - elapsedUs) / US_PER_MS))
  return {
    ok: waitUs === 0,
    at: (numbers[0] as number) + elapsedUs,
    remaining: numbers[index + 1] as number,
    resetMs: toMs(numbers[index + 2] as number),
    retryAfterMs: toMs(waitUs),
  }
}

interface Cached {
  readonly policy: Policy
  readonly cost: number
  readonly reply: Reply
  readonly until: number
}

function samePolicy(a: Policy, b: Policy): boolean {
  return (
    a.algorithm === b.algorithm &&
    a.limit === b.limit &&
    a.burst === b.burst &&
    a.windowMs === b.windowMs &&
    a.edgesMs?.[1] === b.edgesMs?.[1]
  )
}

export class RefusalCache {
  readonly #gates = new Map<string, IdleCache<Cached>>()

  constructor(readonly clock: Clock) {}

  /** Verdicts for charges that stand or fall together, if all are cached and one is a refusal. */
  get(charges: readonly Charge[]): Verdict[] | undefined {
    let verdicts: Verdict[] | undefined
    for (const { policy, key, cost } of charges) {
      const cached = this.#gates.get(policy.name)?.get(key)
      if (!cached || cached.cost !== cost || !samePolicy(cached.policy, policy)) return undefined
      const now = this.clock.now()
      if (now >= cached.until) return undefined
      const verdict = verdictAt(cached.reply, 1, Math.round((now - cached.reply.localAt) * US_PER_MS))
      // A first push would make room for seventeen.
      verdicts = verdicts ? [...verdicts, verdict] : [verdict]
    }
    return verdicts?.some(({ ok }) => !ok) ? verdicts : undefined
  }

  set({ policy, key, cost }: Charge, { numbers, localAt }: Reply, index: number): void {
    // A peek always asks Redis.
    if (cost === 0) return
    const keys = this.#gates.get(policy.name) ?? new IdleCache<Cached>(IDLE_MS, () => ENTRY_LENGTH)
    this.#gates.set(policy.name, keys)
    const waitMs = (numbers[index] as number) / US_PER_MS
    // The last millisecond of a wait is left to Redis, whose clock we know only so well.
    const until = localAt + (waitMs > 0 ? Math.min(CACHE_MS, waitMs - 1) : CACHE_MS)
    const reply = { numbers: [numbers[0] as number, ...numbers.slice(index, index + 3)], localAt }
    keys.set(key, { policy, cost, reply, until })
  }

  delete({ policy, key }: BudgetKey): void {
    this.#gates.get(policy.name)?.delete(key)
  }
}
