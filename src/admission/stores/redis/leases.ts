// Slots, counted by the script. lua/leases.ts has their format.

import type { Lease, LeaseAnswer, LeaseDriver, Pool } from '../driver.js'
import { escaped, unescaped } from '../updates/escaped.js'
import { keyPrefix } from '../updates/key-names.js'
import type { Pipeline } from './pipeline.js'
import { CODE, KIND, type Reply, Step, textAt } from './steps.js'

const keyOf = ({ name }: Pool): string => `${keyPrefix(name)}:leases`

function stepOf(kind: number, pool: Pool, { cost, id, key }: Lease): Step {
  const member = `${cost}:${escaped(id)}${key === undefined ? '' : `:${escaped(key)}`}`
  return new Step(keyOf(pool), undefined, kind, pool.max, pool.maxPerKey, pool.leaseMs).with(member)
}

function leaseIn(member: string): Lease {
  const [cost, id, key] = member.split(':').map(unescaped)
  return { id: id as string, ...(key !== undefined && { key }), cost: Number(cost) }
}

const GRANTS: Record<number, LeaseAnswer> = { [CODE.yes]: 'granted', [CODE.keyFull]: 'key-full' }

const grantAt = ({ numbers }: Reply, index: number): LeaseAnswer => GRANTS[numbers[index] as number] ?? 'full'
const isYesAt = ({ numbers }: Reply, index: number): boolean => numbers[index] === CODE.yes
const leasesAt = (reply: Reply, index: number): Lease[] =>
  textAt(reply, index).split(' ').filter(Boolean).map(leaseIn)

export function redisLeases(pipeline: Pipeline): LeaseDriver {
  return {
    acquire: (pool, lease, call) => pipeline.ask(call, grantAt, stepOf(KIND.acquire, pool, lease)),
    renew: (pool, lease, call) => pipeline.ask(call, isYesAt, stepOf(KIND.renew, pool, lease)),
    release(pool, lease, call) {
      const released = pipeline.ask(call, () => {}, stepOf(KIND.release, pool, lease))
      // A release need not be awaited, so the user's next line may close the client.
      if (pipeline.connection.client.socket) pipeline.flush()
      return released
    },
    list: (pool, call) => pipeline.ask(call, leasesAt, new Step(keyOf(pool), undefined, KIND.list, 0)),
  }
}
