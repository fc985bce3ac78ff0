// Cards are drawn without bias. Chance is always passed in, so a seeded test replays any hand.

import type { Card } from '../protocol.js'

/** A whole number from 0 up to, but not including, `bound`, each as likely as the next. */
export type Random = (bound: number) => number

export const RANKS = '23456789TJQKA'
export const DECK: readonly Card[] = [...RANKS].flatMap((rank) =>
  [...'cdhs'].map((suit) => (rank + suit) as Card),
)

/** For cards that are never dealt to anyone, and so need not be unpredictable. */
export const quickRandom: Random = (bound) => Math.floor(Math.random() * bound)

export const secureRandom: Random = (bound) => {
  // Values above the last whole multiple of `bound` would favour the low results.
  const fair = 2 ** 32 - (2 ** 32 % bound)
  for (;;) {
    const [value = fair] = crypto.getRandomValues(new Uint32Array(1))
    if (value < fair) return value % bound
  }
}

/** The top `count` cards of `deck` after a shuffle. */
export function draw(deck: readonly Card[], count: number, random: Random): Card[] {
  const left = [...deck]
  return Array.from({ length: count }, () => left.splice(random(left.length), 1)).flat()
}
