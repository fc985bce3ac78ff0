import { describe, expect, test } from 'vitest'
import { actor, forfeit, legalMoves, play, startHand } from '../../../src/app/rules/hand.js'
import { anyMove, seeded } from '../support/chance.js'

/** Seats 0, 1, 2... from the button's left, so the last one is the button. */
function deal(stacks, { cards, board } = {}, random = seeded(1)) {
  const entrants = stacks.map((stack, seat) => ({ id: `p${seat}`, name: `P${seat}`, seat, stack }))
  const hand = startHand(1, entrants, random)
  if (!cards) return hand
  const players = hand.players.map((player, seat) => ({ ...player, cards: cards[seat].split(' ') }))
  return { ...hand, players, community: board.split(' ') }
}

/** A number is a raise to that amount. */
function after(hand, ...moves) {
  return moves.reduce((current, move) => {
    const next = play(current, typeof move === 'number' ? { action: 'raise', to: move } : { action: move })
    if (typeof next === 'string') throw new Error(next)
    return next
  }, hand)
}
const legal = (hand) => legalMoves(hand, actor(hand))
const stacks = (hand) => hand.players.map((player) => player.stack)
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0)

describe('order of play', () => {
  test('the blinds sit left of the button, and the next player opens', () => {
    const hand = deal([1000, 1000, 1000, 1000])
    expect(hand.players.map((player) => player.bet)).toEqual([5, 10, 0, 0])
    expect(actor(hand).seat).toBe(2)
  })

  test('heads-up the button posts the small blind, first before the flop and last after it', () => {
    const hand = deal([1000, 1000])
    expect(hand.players.map((player) => player.bet)).toEqual([10, 5])
    expect(actor(hand).seat).toBe(hand.button)
    expect(actor(after(hand, 'call', 'check')).seat).toBe(0)
  })

  test('the big blind may raise a limped pot', () => {
    expect(legal(after(deal([1000, 1000, 1000]), 'call', 'call'))).toEqual({
      call: 0,
      raise: { min: 20, max: 1000 },
    })
  })

  test('four streets lead to a showdown', () => {
    let hand = after(deal([1000, 1000]), 'call', 'check')
    for (const revealed of [3, 4, 5]) {
      expect(hand).toMatchObject({ revealed, result: null })
      hand = after(hand, 'check', 'check')
    }
    expect(hand.result.shown).toHaveLength(2)
  })

  test('the last player left wins without showing, and gets the uncalled bet back', () => {
    const hand = after(deal([1000, 1000, 1000]), 300, 'fold', 'fold')
    expect(hand.result).toMatchObject({ board: [], shown: [], pots: [{ amount: 25 }] })
    expect(stacks(hand)).toEqual([995, 990, 1015])
  })

  test('leaving out of turn folds, and leaves the turn where it was', () => {
    const hand = forfeit(deal([1000, 1000, 1000]), 'p0')
    expect(actor(hand).seat).toBe(2)
    expect(stacks(after(hand, 'fold'))).toEqual([995, 1005, 1000])
  })
})

describe('raises', () => {
  test('a raise is at least the size of the last one', () => {
    expect(legal(after(deal([1000, 1000, 1000]), 50)).raise).toEqual({ min: 90, max: 1000 })
  })

  test.each([19, 1001, 20.5, -20, Number.NaN])('a raise to %d is refused with the legal range', (to) => {
    expect(play(deal([1000, 1000]), { action: 'raise', to })).toMatch('from 20 to 1000')
  })

  test('a check into a bet is refused', () => {
    expect(play(deal([1000, 1000]), { action: 'check' })).toMatch('5 to call')
  })

  test('a short all-in does not reopen the betting for a player who has acted', () => {
    const hand = after(deal([130, 1000, 1000]), 100, 130)
    expect(legal(hand).raise).toEqual({ min: 220, max: 1000 })
    expect(legal(after(hand, 'call'))).toEqual({ call: 30, raise: null })
  })

  test('short all-ins that add up to a full raise reopen it', () => {
    const hand = after(deal([200, 1000, 1000, 150]), 100, 150, 200, 'call')
    expect(legal(hand).raise).toEqual({ min: 290, max: 1000 })
  })

  test('nobody raises when no rival could answer', () => {
    expect(legal(after(deal([1000, 200]), 200))).toEqual({ call: 190, raise: null })
  })

  test('a short big blind does not lower the price of coming in', () => {
    expect(legal(deal([1000, 3, 1000])).call).toBe(10)
  })

  test('blinds that put a player all-in run the board out by themselves', () => {
    expect(deal([3, 1000]).result).toMatchObject({ pots: [{ amount: 6 }], board: { length: 5 } })
  })
})

describe('pots', () => {
  test('each all-in wins only what it covered', () => {
    const cards = ['As Ah', 'Ks Kh', 'Qs Qh', 'Js Jh']
    const hand = after(
      deal([50, 200, 500, 900], { cards, board: '2c 3d 7h 8c 9d' }),
      500,
      'call',
      'call',
      'call',
    )
    expect(hand.result.pots.map((pot) => [pot.amount, pot.winners[0].seat])).toEqual([
      [200, 0],
      [450, 1],
      [600, 2],
    ])
    expect(stacks(hand)).toEqual([200, 450, 600, 400])
  })

  test('a tie splits the pot, and the odd chip goes left of the button', () => {
    const start = deal([1000, 100, 100], { cards: ['2c 3d', 'Ah Kd', 'Ad Kh'], board: 'As 9c 7d 4h Jc' })
    expect(stacks(after(start, 100, 'fold', 'call'))).toEqual([995, 103, 102])
  })
})

test('in 10,000 hands with unequal stacks chips are conserved, every hand ends, and nobody wins more than they covered', () => {
  const random = seeded(2024)
  const seen = { sidePots: 0, splits: 0, foldOuts: 0 }
  for (let count = 0; count < 10_000; count++) {
    const start = Array.from({ length: 2 + random(5) }, () => 1 + random([15, 200, 3000][random(3)]))
    let hand = deal(start, {}, random)
    for (let moves = 0; !hand.result; moves++) {
      const chips = sum(hand.players.map((player) => player.stack + player.committed))
      if (moves > 200 || chips !== sum(start)) expect.unreachable(`hand ${count}: ${JSON.stringify(hand)}`)
      hand =
        random(40) === 0
          ? forfeit(hand, `p${random(start.length)}`)
          : play(hand, anyMove(legal(hand), random))
    }
    const { pots, shown } = hand.result
    const nobodyLeft = hand.players.every((player) => !player.folded)
    const fair = stacks(hand).every((stack, seat) => {
      const covered = sum(start.map((theirs) => Math.min(theirs, start[seat])))
      return Number.isInteger(stack) && stack >= 0 && (stack <= covered || !nobodyLeft)
    })
    if (!fair || sum(stacks(hand)) !== sum(start))
      expect.unreachable(`hand ${count}: ${JSON.stringify(hand)}`)
    seen.sidePots += Number(pots.length > 1)
    seen.splits += Number(pots.some((pot) => pot.winners.length > 1))
    seen.foldOuts += Number(shown.length === 0)
  }
  for (const count of Object.values(seen)) expect(count).toBeGreaterThan(100)
})
