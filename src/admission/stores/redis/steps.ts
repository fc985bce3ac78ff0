// A batch as the script reads it: little-endian doubles, which are its serial, the last instant at which it may
// run, how long to keep its record, how many keys to fetch up front, and its steps. A step is about one key:
//
//   charge | checkOnly | check | chargeIfClear, cost
//   settle, actualCost, chargedAt, charged
//   reset | markReset | list | read, 0
//   checkReset, chargedAt, generation
//   acquire | renew | release, max, maxPerKey, leaseMs      the lease is the script's next argument
//   claim, 0                                                the mark is the next argument
//   compare, isVacant, fromMs, untilMs                      the expected value is the next argument
//   write, expiresAtMs                                      the new value is the next argument
//
// Two marks may come before a step:
//
//   together, n                                          the next n steps stand or fall together
//   policy, algorithm, limit, burst, windowMs, n, edges  in force until the next such mark

import type { Policy } from '../../algorithms/algorithm.js'

/** Those up to `settle` read a budget. */
export const KIND = {
  charge: 1,
  checkOnly: 2,
  check: 3,
  chargeIfClear: 4,
  settle: 5,
  reset: 6,
  markReset: 7,
  checkReset: 8,
  acquire: 9,
  renew: 10,
  release: 11,
  list: 12,
  read: 13,
  claim: 14,
  compare: 15,
  write: 16,
  together: 17,
  policy: 0,
} as const

export const ALGORITHM = {
  gcra: 1,
  'fixed-window': 2,
  calendar: 2,
  'sliding-counter': 3,
  'sliding-log': 4,
} as const

/** The first number of a step's reply, where it is not a wait. */
export const CODE = { badKey: -1, no: 0, yes: 1, keyFull: 2 } as const

/**
 * This and `Operation` are classes, with rest arrays, because V8 learns from one burst that what a literal makes
 * lives long. From then on it would make them in the old heap, which doubles the cost of every decision.
 */
export class Step {
  readonly numbers: readonly number[]
  text: string | undefined

  constructor(
    /** Without the prefix. */
    readonly key: string,
    readonly policy: Policy | undefined,
    ...numbers: number[]
  ) {
    this.numbers = numbers
  }

  with(text: string): this {
    this.text = text
    return this
  }
}

export function encode(
  serial: number,
  notAfterUs: number,
  keepMs: number,
  batch: readonly { readonly steps: readonly Step[] }[],
): { numbers: number[]; texts: string[] } {
  const numbers = [serial, notAfterUs, keepMs, 0]
  const texts: string[] = []
  let keys = 1
  let hasLogs = false
  let inForce: Policy | undefined
  for (const { steps } of batch) {
    keys += steps.length
    if (steps.length > 1) numbers.push(KIND.together, steps.length)
    for (const step of steps) {
      if (step.policy && step.policy !== inForce) {
        inForce = step.policy
        const { algorithm, limit, burst, windowMs, edgesMs = [] } = inForce
        hasLogs ||= algorithm === 'sliding-log'
        numbers.push(KIND.policy, ALGORITHM[algorithm], limit, burst, windowMs, edgesMs.length, ...edgesMs)
      }
      for (const number of step.numbers) numbers.push(number)
      if (step.text !== undefined) texts.push(step.text)
    }
  }
  // Logs can be long, and the script may stop before it reaches them, so then it fetches only its record.
  numbers[3] = hasLogs ? 1 : keys
  return { numbers, texts }
}

/** What the script said to a batch. */
export interface Reply {
  /** The server's time in microseconds, then three numbers for each step that ran. */
  readonly numbers: readonly number[]
  /** The values that were read. The second and third number of such a step are its range here. */
  readonly text?: Uint8Array | undefined
  /** The server's time by our clock. */
  readonly localAt: number
}

/** `ran` is how many steps did, or -1 if the call was too late. */
export type Answer = Omit<Reply, 'localAt'> & { readonly ran: number }

export function decode(bytes: Uint8Array): Answer {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  const ran = view.getFloat64(0, true)
  const end = 16 + 24 * Math.max(0, ran)
  const numbers: number[] = []
  for (let offset = 8; offset < end; offset += 8) numbers.push(view.getFloat64(offset, true))
  return { numbers, text: end < bytes.length ? bytes.subarray(end) : undefined, ran }
}

const utf8 = /* @__PURE__ */ new TextDecoder()

export function textAt({ numbers, text }: Reply, index: number): string {
  return utf8.decode(text?.subarray(numbers[index + 1], numbers[index + 2]))
}
