// Monte Carlo equity against random hands. The work is set by the caller and does not grow with the opponents.

import type { Equity, EquityQuestion } from '../protocol.js'
import { DECK, draw, type Random } from './cards.js'
import { rank } from './ranking.js'

/** Deals until `rankings` hands have been ranked, which is where the time goes. */
export function estimateEquity(question: Required<EquityQuestion>, rankings: number, random: Random): Equity {
  const { hand, board, opponents } = question
  const unseen = DECK.filter((card) => !hand.includes(card) && !board.includes(card))
  let trials = 0
  let won = 0
  for (let ranked = 0; ranked < rankings; trials++) {
    const dealt = draw(unseen, opponents * 2 + 5 - board.length, random)
    const community = [...board, ...dealt.splice(opponents * 2)]
    const mine = rank([...hand, ...community]).score
    let beaten = false
    let sharers = 1
    for (ranked++; dealt.length > 0 && !beaten; ranked++) {
      const theirs = rank([...dealt.splice(0, 2), ...community]).score
      beaten = theirs > mine
      if (theirs === mine) sharers++
    }
    if (!beaten) won += 1 / sharers
  }
  return { equity: won / trials, trials }
}
