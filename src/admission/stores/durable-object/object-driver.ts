// Sends each operation to the object that holds its state. One that could charge or write carries its deadline,
// so an object that gets it late does nothing. A stub is never kept: it works only in the request that made it.

import type { Clock } from '../../core/clock.js'
import { CompareAndSet, type Expected, type Registers, type Text } from '../compare-and-set.js'
import { withUpdate } from '../create-store.js'
import { type StoreCall, type StoreDriver, StoreError } from '../driver.js'
import { surveyObjects } from '../migration/objects.js'
import { ServerClock } from '../server-clock.js'
import { keepAlive, type ObjectNamespace } from './platform.js'
import { type Answers, COMMAND_URL, type Command, type SentCommand, type Snapshot, TOO_LATE } from './wire.js'

/** This and the hash are part of the stored format: a change to either would lose every budget. */
const OBJECTS_PER_GATE = 64

/** The runtime throws this before it sends anything, in words that differ by plan and by binding. */
const OUT_OF_SUBREQUESTS = /too many (subrequests|api requests)/i

class TooLate extends Error {}

/** FNV-1a over UTF-16 code units, with its halves folded together. */
function shardOf(key: string): number {
  let hash = 0x811c9dc5
  for (let index = 0; index < key.length; index++) hash = Math.imul(hash ^ key.charCodeAt(index), 0x01000193)
  return ((hash ^ (hash >>> 16)) >>> 0) % OBJECTS_PER_GATE
}

/** A gate's slots are all in one object, since `max` needs a single count. */
function objectName(name: string, key: string | undefined): string {
  return `${name}/${key === undefined ? 'slots' : shardOf(key)}`
}

export function objectDriver(namespace: ObjectNamespace, clock: Clock): StoreDriver {
  const values = new CompareAndSet()
  const objectClock = new ServerClock()

  async function exchange<C extends SentCommand>(name: string, command: C): Promise<Answers[C['op']]> {
    try {
      const init = { method: 'POST', body: JSON.stringify(command) }
      const response = await namespace.get(namespace.idFromName(name)).fetch(COMMAND_URL, init)
      const [{ status }, text] = [response, await response.text()]
      if (status === 200 && text) return JSON.parse(text)
      if (status === 200)
        throw new StoreError(
          `the SpillwayObject is of an older release, which has no "${command.op}"`,
          'call',
        )
      throw new (status === TOO_LATE ? TooLate : Error)(
        `the object answered ${status}: ${text.slice(0, 200)}`,
      )
    } catch (error) {
      const message = `${(error as Error | undefined)?.message}`
      throw OUT_OF_SUBREQUESTS.test(message) ? new StoreError(message, 'call') : error
    }
  }

  /** For a command that is as right late as on time. */
  const send = <C extends SentCommand>(call: StoreCall, command: C) =>
    exchange(objectName(call.name, call.key), command)

  /** If it is too late while its caller still waits, it was this isolate that stalled, and nothing was charged. */
  function sendInTime<C extends Command>(call: StoreCall, command: C): Promise<Answers[C['op']]> {
    const attempt = () => send<C>(call, { ...command, expiresAtMs: Date.now() + call.remainingMs })
    return attempt().catch((error) => {
      if (!(error instanceof TooLate) || call.abandoned) throw error
      call.restart()
      return attempt()
    })
  }

  function registerOf(key: string, call: StoreCall): Registers {
    function textIn({ value, nowMs }: Snapshot, sentAt: number): Text[] {
      objectClock.observe(nowMs, sentAt, clock.now())
      return [value ?? '']
    }
    async function read(): Promise<Text[]> {
      const sentAt = clock.now()
      return textIn(await send(call, { op: 'read', key }), sentAt)
    }
    return {
      nowMs: () => Math.floor(objectClock.toServerMs(clock.now())),
      read,
      write({ expected, writes: [wanted], fromMs, untilMs, sinceMs, claimMs }) {
        const [sentAt, { text, isVacant }] = [clock.now(), expected[0] as Expected]
        const next = { ...wanted, value: wanted?.value ?? undefined }
        const write = { expected: text || undefined, isVacant, fromMs, next, sinceMs, claimMs }
        return send(call, { op: 'write', key, write, expiresAtMs: untilMs }).then(
          (answer) => (answer === 'written' ? answer : textIn(answer, sentAt)),
          (error) => (error instanceof TooLate && !call.abandoned ? read() : Promise.reject(error)),
        )
      },
    }
  }

  const { update } = withUpdate((keys, change, call) =>
    values.updateAll(registerOf(keys[0] as string, call), keys, change, call),
  )

  return {
    name: 'durableObjectStore',
    partitionOf: objectName,
    waitUntil: keepAlive,
    update,
    hasKeys(_, call) {
      const ask = (_: unknown, shard: number) => exchange(`${call.name}/${shard}`, { op: 'hasOldRows' })
      return surveyObjects(
        (change) => update(`survey1:${call.name}`, change, call),
        () => Promise.all(Array.from({ length: OBJECTS_PER_GATE }, ask)),
      ).catch(() => undefined)
    },
    budgets: {
      decide: ({ policy, key, cost, checkOnly }, call) =>
        sendInTime(call, { op: 'decide', charge: { policy, key, cost, look: checkOnly } }),
      settle: ({ policy, key }, receipt, actualCost, call) =>
        send(call, { op: 'settle', account: { policy, key }, receipt, actualCost }),
      reset: ({ policy, key }, call) => sendInTime(call, { op: 'reset', account: { policy, key } }),
    },
    leases: {
      acquire: (pool, lease, call) => sendInTime(call, { op: 'acquire', pool, lease }),
      renew: (pool, lease, call) => send(call, { op: 'renew', pool, lease }),
      release: (pool, lease, call) => send(call, { op: 'release', pool, lease }),
      list: (_, call) => send(call, { op: 'list' }),
    },
  }
}
