// A bot sees what a person in its seat would, always moves legally, and thinks for microseconds.

import { BIG_BLIND, type Card, type LegalMoves, type Move } from '../protocol.js'
import { RANKS, type Random } from './cards.js'
import { rank } from './ranking.js'

export type Situation = { cards: [Card, Card]; board: Card[]; pot: number; bet: number; legal: LegalMoves }

export function botMove({ cards, board, pot, bet, legal }: Situation, random: Random): Move {
  const mood = (random(21) - 10) / 100
  const strength = (board.length === 0 ? startingStrength(cards) : madeStrength(cards, board)) + mood
  const bluffing = legal.call === 0 && random(8) === 0
  if (legal.raise && (bluffing || strength > (legal.call > BIG_BLIND ? 0.85 : 0.62))) {
    const wanted = bet + legal.call + Math.round((pot * 0.6) / BIG_BLIND) * BIG_BLIND
    return { action: 'raise', to: Math.min(legal.raise.max, Math.max(legal.raise.min, wanted)) }
  }
  if (legal.call === 0) return { action: 'check' }
  const price = legal.call / (pot + legal.call)
  const caution = legal.call > 10 * BIG_BLIND ? 0.15 : -0.05
  return { action: strength > price + caution ? 'call' : 'fold' }
}

/** From 0 for a two to 1 for an ace. */
const height = (card: Card): number => RANKS.indexOf(card.charAt(0)) / 12

function startingStrength([a, b]: [Card, Card]): number {
  if (a[0] === b[0]) return 0.55 + 0.4 * height(a)
  const suited = a[1] === b[1] ? 0.08 : 0
  const connected = Math.abs(height(a) - height(b)) < 0.2 ? 0.06 : 0
  return 0.1 + 0.27 * (height(a) + height(b)) + suited + connected
}

/** Only what the hole cards add to the board counts, since everyone has the board. */
function madeStrength(cards: [Card, Card], board: Card[]): number {
  const gain = rank([...cards, ...board]).category - rank(board).category
  return ([0.12, 0.45, 0.7][gain] ?? 0.85) + 0.15 * Math.max(...cards.map(height))
}
