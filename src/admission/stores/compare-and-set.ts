// An atomic `updateAll` for a database that can only read values, and write them if they are unchanged.
//
// It starts from the values that this process saw last and from its estimate of the database's time, so an update
// is one round trip unless another process has written since. A write that loses is answered with what is there
// now. No result is given until the database has confirmed the values that it came from.
//
// An update that keeps losing claims its keys for about a round trip, and younger updates give way, so that a
// slow process is not starved by a fast one. The claim is only for fairness: the comparison keeps it exact.
//
// When it breaks: a write whose outcome is unknown is never repeated. The update rejects instead.

import { sleep, systemClock } from '../core/clock.js'
import type { ChangeAll, StoreCall, Write } from './driver.js'
import { IdleCache } from './idle-cache.js'
import { isOlderKey } from './migration/older-replicas.js'

/** What a key holds, claim included, or '' if nothing. */
export type Text = string

export interface Expected {
  readonly text: Text
  /** The key may as well hold nothing. */
  readonly isVacant: boolean
}

/** To be applied whole and at most once, if every key is as expected and the database's time is within the bounds. */
export interface Proposal {
  readonly expected: readonly Expected[]
  readonly writes: readonly (Write<string> | undefined)[]
  readonly fromMs: number
  readonly untilMs: number
  /** When the update began, and how long to claim its keys for if this loses. For a database that keeps claims itself. */
  readonly sinceMs: number
  readonly claimMs: number
}

/**
 * A mark to put before the values of some keys, in place of any other, unless that one is older and has not ended.
 * It is `!`, when its update began and when the claim ends, each as `DIGITS` digits of epoch milliseconds.
 */
export interface Claim {
  readonly mark: string
  readonly keys: readonly string[]
}

export const DIGITS = 14
export const MARK_LENGTH = 1 + 2 * DIGITS

/** The keys of one update in a database. Texts are in the order of the keys. */
export interface Registers {
  /** The database's time, erring on the early side, or -Infinity until it has answered once. */
  nowMs(): number
  read(): Promise<Text[]>
  /** Claims and reads. Left out by a database that keeps claims itself. */
  claim?(claim: Claim): Promise<Text[]>
  write(proposal: Proposal): Promise<Text[] | 'written'>
}

interface Seen {
  readonly text: Text
  /** Known only for what this process wrote. */
  readonly expiresAtMs?: number | undefined
}

const NOTHING: Seen = { text: '' }
const REMEMBER_MS = 30_000
/** For more keys a wrong guess costs more than a read, so it is made only if the last such guess was right. */
const MOST_GUESSES = 8
/** How far the estimate of the time may be off. Our clock can stand still while a serverless host freezes us. */
const SLACK_MS = { ahead: 10, behind: 1000 }
const TRIES_BEFORE_CLAIM = 2
const CLAIM_MS = { least: 10, most: 500 }

const isWrite = (write: Write<string> | undefined): boolean => write?.value !== undefined
const digits = (ms: number): string => `${Math.floor(ms)}`.padStart(DIGITS, '0')
const valueIn = ({ text, isVacant }: Expected): string | undefined =>
  isVacant ? undefined : text[0] === '!' ? text.slice(MARK_LENGTH) : text

function hasOlderClaim(text: Text, sinceMs: number, nowMs: number): boolean {
  if (text[0] !== '!') return false
  return text.slice(1, 1 + DIGITS) < digits(sinceMs) && text.slice(1 + DIGITS, MARK_LENGTH) > digits(nowMs)
}

export class CompareAndSet {
  readonly #seen = new IdleCache<Seen>(REMEMBER_MS, ({ text }) => text.length)
  #guessesWell = true

  async updateAll<Result>(
    registers: Registers,
    keys: readonly string[],
    change: ChangeAll<string, Result>,
    call: Pick<StoreCall, 'abandoned' | 'remainingMs' | 'restart'>,
  ): Promise<Result> {
    // A key never seen is guessed to be new.
    const guess = keys.map((key) => this.#seen.get(key) ?? NOTHING)
    const mayGuess = registers.nowMs() > -Infinity && (keys.length <= MOST_GUESSES || this.#guessesWell)
    let seen = mayGuess ? guess : this.#learn(keys, guess, await registers.read())
    const sinceMs = registers.nowMs()
    let roundTripMs = 0
    for (let tries = Number(!mayGuess); !call.abandoned; tries++) {
      const isGuess = tries === 0
      // The database is answering, so a lost race is no outage.
      if (!isGuess) call.restart()
      const nowMs = registers.nowMs()
      const expected = seen.map(({ text, expiresAtMs = Infinity }) => ({
        text,
        isVacant: !text || expiresAtMs <= nowMs,
      }))
      const { result, writes } = change(expected.map(valueIn), nowMs)
      const wanted = keys.filter((_, index) => isWrite(writes[index]))
      if (!wanted.length && !isGuess) return result

      const mustYield = seen.some(
        ({ text }, index) => isWrite(writes[index]) && hasOlderClaim(text, sinceMs, nowMs),
      )
      const isStarved = wanted.length > 0 && (mustYield || tries >= TRIES_BEFORE_CLAIM)
      const claimMs = isStarved ? Math.min(CLAIM_MS.least + 3 * roundTripMs, CLAIM_MS.most) : 0
      let texts: Text[] | 'written' | undefined
      if (mustYield) await sleep(systemClock, Math.random() * roundTripMs)
      else if (wanted.length) {
        const sentAt = systemClock.now()
        const fromMs = nowMs - SLACK_MS.ahead
        const untilMs = nowMs + Math.min(call.remainingMs, isGuess ? SLACK_MS.behind : Infinity)
        texts = await registers.write({ expected, writes, fromMs, untilMs, sinceMs, claimMs })
        roundTripMs = systemClock.now() - sentAt
      }
      if (texts === 'written') {
        this.#wrote(keys, writes)
        return result
      }
      if (claimMs && registers.claim && !call.abandoned) {
        const mark = `!${digits(sinceMs)}${digits(registers.nowMs() + claimMs)}`
        texts = await registers.claim({ mark, keys: wanted.filter((key) => !isOlderKey(key)) })
      }
      seen = this.#learn(keys, guess, texts ?? (await registers.read()))
    }
    throw new Error('the update timed out before it was written')
  }

  #learn(keys: readonly string[], guess: Seen[], texts: Text[]): Seen[] {
    if (keys.length > MOST_GUESSES)
      this.#guessesWell = guess.every(({ text }, index) => text === texts[index])
    return keys.map((key, index) => this.#remember(key, { text: texts[index] as Text }))
  }

  #remember(key: string, seen: Seen): Seen {
    if (seen.text) this.#seen.set(key, seen)
    else this.#seen.delete(key)
    return seen
  }

  #wrote(keys: readonly string[], writes: Proposal['writes']): void {
    for (const [index, key] of keys.entries()) {
      const { value, expiresAtMs } = writes[index] ?? {}
      if (value !== undefined) this.#remember(key, { text: value ?? '', expiresAtMs })
    }
  }
}
