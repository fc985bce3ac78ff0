// Ranks the best five of up to seven cards. The only file that knows pokersolver.

import pokersolver from 'pokersolver'
import type { Card } from '../protocol.js'
import { RANKS } from './cards.js'

export type Ranking = {
  /** Higher wins, and equal scores split. */
  score: number
  /** 1 for high card, 2 for a pair, up to 9 for a straight flush. */
  category: number
  description: string
  best: Card[]
}

export function rank(cards: Card[]): Ranking {
  const solved = pokersolver.Hand.solve(cards)
  const five = solved.cards.slice(0, 5)
  return {
    score: five.reduce((score, { value }) => score * 14 + RANKS.indexOf(value) + 1, solved.rank),
    category: solved.rank,
    // A flush comes as "Flush, As High", with the letter of its suit.
    description: solved.descr.replace(/[cdhs] High$/, ' High'),
    best: five.map(({ value, suit }) => `${value === '1' ? 'A' : value}${suit}` as Card),
  }
}
