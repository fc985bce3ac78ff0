// The values of one update, as steps of the script. A write is a comparison of every key, and then the writes, which
// only read if a comparison failed.

import type { Claim, Registers, Text } from '../compare-and-set.js'
import type { StoreCall } from '../driver.js'
import type { Pipeline } from './pipeline.js'
import { CODE, KIND, type Reply, Step, textAt } from './steps.js'

/** The expiry of a write that keeps the value as it is. */
const KEEP = -1

export function redisRegisters(pipeline: Pipeline, keys: readonly string[], call: StoreCall): Registers {
  const stepOn = (place: number, ...numbers: number[]) =>
    new Step(keys[place] as string, undefined, ...numbers)
  const textsAt = (reply: Reply, index: number): Text[] =>
    keys.map((_, place) => textAt(reply, index + 3 * place))

  function writtenAt(reply: Reply, comparisons: number): Text[] | 'written' {
    const writes = comparisons + 3 * keys.length
    return reply.numbers[writes] === CODE.yes ? 'written' : textsAt(reply, writes)
  }

  function read(claim?: Claim): Promise<Text[]> {
    const steps = keys.map((key, place) =>
      claim?.keys.includes(key) ? stepOn(place, KIND.claim, 0).with(claim.mark) : stepOn(place, KIND.read, 0),
    )
    return pipeline.ask(call, textsAt, ...steps)
  }

  return {
    nowMs: () => pipeline.nowMs(keys[0] as string),
    read,
    claim: read,
    write({ expected, writes, fromMs, untilMs }) {
      const comparisons = expected.map(({ text, isVacant }, place) =>
        stepOn(place, KIND.compare, Number(isVacant), fromMs, untilMs).with(text),
      )
      const changes = keys.map((_, place) => {
        const { value, expiresAtMs = Infinity } = writes[place] ?? {}
        return stepOn(place, KIND.write, value === undefined ? KEEP : Math.max(0, expiresAtMs)).with(
          value ?? '',
        )
      })
      return pipeline.ask(call, writtenAt, ...comparisons, ...changes)
    },
  }
}
