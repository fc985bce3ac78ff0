import { expect, test } from 'vitest'
import { DECK, draw, RANKS, secureRandom } from '../../../src/app/rules/cards.js'
import { estimateEquity } from '../../../src/app/rules/equity.js'
import { rank } from '../../../src/app/rules/ranking.js'
import { seeded } from '../support/chance.js'

/** Five cards scored from the rule book, as a second opinion. */
function scoreFive(cards) {
  const values = cards.map((card) => RANKS.indexOf(card[0]) + 1)
  const copies = (value) => values.filter((other) => other === value).length
  let order = values.toSorted((a, b) => copies(b) - copies(a) || b - a)
  if (order.join() === '13,4,3,2,1') order = [4, 3, 2, 1, 0]
  const shape = order.map(copies).join('')
  const flush = cards.every((card) => card[1] === cards[0][1])
  const straight = order.every((value, index) => value === order[0] - index)
  const paired = { 22111: 2, 22221: 3, 33311: 4, 33322: 7, 44441: 8 }[shape]
  const category = straight ? (flush ? 9 : 5) : flush ? 6 : (paired ?? 1)
  return order.reduce((score, value) => score * 14 + value, category)
}
const without = (cards, index) => cards.toSpliced(index, 1)
const bestOf = (cards) =>
  cards.length === 5 ? scoreFive(cards) : Math.max(...cards.map((_, index) => bestOf(without(cards, index))))

test.each([
  ['a full deck', DECK],
  ['few ranks, rich in full houses and five-high straights', DECK.filter((card) => /[A2-6]/.test(card))],
  ['two suits, rich in flushes', DECK.filter((card) => /[hs]/.test(card))],
])('ranking agrees with trying every five cards: %s', (_, deck) => {
  const random = seeded(7)
  for (let count = 0; count < 1500; count++) {
    const cards = draw(deck, 7, random)
    const { score, best } = rank(cards)
    expect([score, scoreFive(best)], cards.join(' ')).toEqual([bestOf(cards), score])
    expect(cards).toEqual(expect.arrayContaining(best))
  }
})

test.each([
  ['As 9s 7s 4s 2s Kd Kh', 'Flush, A High'],
  ['Th 9h 8h 7h 6h 2c 2d', 'Straight Flush, 10 High'],
  ['Ad 2d 3d 4d 5d Kc Qc', 'Straight Flush, 5 High'],
  ['Ad 2c 3d 4d 5d Kc Qc', 'Straight, 5 High'],
  ['Ad Kd Qd Jd Td 2c 3c', 'Royal Flush'],
  ['Ad Ac 9d 9c 5h 3s 2s', "Two Pair, A's & 9's"],
])('%s is called "%s"', (cards, description) => {
  expect(rank(cards.split(' ')).description).toBe(description)
})

test('a secure shuffle keeps every card once, and can put any card on top', () => {
  expect(draw(DECK, 52, secureRandom).toSorted()).toEqual(DECK.toSorted())
  expect(new Set(Array.from({ length: 3000 }, () => draw(DECK, 1, secureRandom)[0])).size).toBe(52)
})

test.each([
  ['As Ad', '', 1, 0.852],
  ['As Ad', '', 5, 0.492],
  ['7s 2d', '', 1, 0.346],
  ['As Ks', 'Qs Js Ts', 3, 1],
  ['2c 3d', 'As Ks Qs Js Ts', 3, 0.25],
])('%s on [%s] against %d has an equity near %d', (hand, board, opponents, known) => {
  const question = { hand: hand.split(' '), board: board ? board.split(' ') : [], opponents }
  expect(Math.abs(estimateEquity(question, 8000, seeded(3)).equity - known)).toBeLessThan(0.03)
})
