// One hand of no-limit hold'em as a pure state machine: no clock, no I/O, and a state that survives JSON.
// Chips are conserved, and every hand ends. A function never changes the hand it is given.

import {
  BIG_BLIND,
  type Card,
  type HandResult,
  type LegalMoves,
  type Move,
  type SeatView,
  SMALL_BLIND,
} from '../protocol.js'
import { DECK, draw, type Random } from './cards.js'
import { settle } from './pots.js'

export type Entrant = { id: string; name: string; seat: number; stack: number }

export type Player = Entrant & {
  cards: [Card, Card]
  /** Put in on this street, and in the whole hand. */
  bet: number
  committed: number
  folded: boolean
  /** The bet to match just after the player last acted on this street. */
  actedAt: number | null
  lastAction: SeatView['lastAction']
}

export type Hand = {
  number: number
  button: number
  /** Clockwise from the button's left, so the button is last. */
  players: Player[]
  /** All five, of which the first `revealed` are face up. */
  community: Card[]
  revealed: number
  /** The bet to match, and the last full raise. */
  bet: number
  minRaise: number
  /** An index into `players`; `null` once there is a result. */
  toAct: number | null
  result: HandResult | null
}

/** Where the blinds sit. Heads-up the button posts the small one, and so acts first before the flop and last after it. */
export const blindsOf = (players: readonly Entrant[]): [small: number, big: number] =>
  players.length === 2 ? [1, 0] : [0, 1]

/** Deals to two or more entrants with chips, given clockwise and ending with the button. */
export function startHand(number: number, entrants: Entrant[], random: Random): Hand {
  const cards = draw(DECK, entrants.length * 2 + 5, random)
  const fresh = { bet: 0, committed: 0, folded: false, actedAt: null, lastAction: null }
  const players = entrants.map((entrant): Player => {
    return { ...entrant, ...fresh, cards: cards.splice(0, 2) as [Card, Card] }
  })
  const [small, big] = blindsOf(players)
  const hand: Hand = {
    number,
    button: (players.at(-1) as Player).seat,
    players,
    community: cards,
    revealed: 0,
    bet: BIG_BLIND,
    minRaise: BIG_BLIND,
    toAct: null,
    result: null,
  }
  pay(at(hand, small), SMALL_BLIND, 'small-blind')
  pay(at(hand, big), BIG_BLIND, 'big-blind')
  return advance(hand, big + 1)
}

export const actor = (hand: Hand): Player | null => (hand.toAct === null ? null : at(hand, hand.toAct))

export function legalMoves(hand: Hand, player: Player): LegalMoves {
  const max = player.bet + player.stack
  // An all-in for less than a full raise does not reopen the betting for those who have acted.
  const reopened = player.actedAt === null || hand.bet - player.actedAt >= hand.minRaise
  const answerable = rivals(hand, player).some((rival) => rival.bet + rival.stack > hand.bet)
  const canRaise = max > hand.bet && reopened && answerable
  return {
    call: Math.min(player.stack, owed(hand, player)),
    raise: canRaise ? { min: Math.min(max, hand.bet + hand.minRaise), max } : null,
  }
}

/** The hand after a move by the player whose turn it is, or a sentence that says why the move is illegal. */
export function play(before: Hand, move: Move): Hand | string {
  if (before.toAct === null) return 'The hand is over.'
  const hand = copy(before)
  const player = at(hand, before.toAct)
  const { call, raise } = legalMoves(hand, player)
  if (move.action === 'raise') {
    if (!raise) return 'You cannot raise now.'
    if (!Number.isInteger(move.to) || move.to < raise.min || move.to > raise.max) {
      return `Raise to a whole number from ${raise.min} to ${raise.max}.`
    }
    pay(player, move.to - player.bet, hand.bet === 0 ? 'bet' : 'raise')
    hand.minRaise = Math.max(hand.minRaise, move.to - hand.bet)
    hand.bet = move.to
  } else if (move.action === 'fold') {
    fold(player)
  } else {
    if (move.action === 'check' && call > 0) return `You cannot check: it is ${call} to call.`
    pay(player, call, call > 0 ? 'call' : 'check')
  }
  player.actedAt = hand.bet
  return advance(hand, before.toAct + 1)
}

/** Folds a player who leaves, in or out of turn. */
export function forfeit(before: Hand, id: string): Hand {
  const index = before.players.findIndex((player) => player.id === id && !player.folded)
  if (before.toAct === null || index < 0) return before
  const hand = copy(before)
  fold(at(hand, index))
  return advance(hand, before.toAct)
}

/** Finds who acts next, looking clockwise from `from`; with nobody left it deals on, and at last pays out. */
function advance(hand: Hand, from: number): Hand {
  const { players } = hand
  const contested = players.filter((player) => !player.folded).length > 1
  if (contested) {
    const order = players.map((_, offset) => (from + offset) % players.length)
    hand.toAct = order.find((index) => mustAct(hand, at(hand, index))) ?? null
    if (hand.toAct !== null) return hand
  }
  for (const player of players) Object.assign(player, { bet: 0, actedAt: null, lastAction: null })
  if (contested && hand.revealed < 5) {
    return advance({ ...hand, revealed: Math.max(3, hand.revealed + 1), bet: 0, minRaise: BIG_BLIND }, 0)
  }
  const board = hand.community.slice(0, hand.revealed)
  return { ...hand, toAct: null, result: { hand: hand.number, board, ...settle(players, board) } }
}

function mustAct(hand: Hand, player: Player): boolean {
  if (player.folded || player.stack === 0) return false
  return owed(hand, player) > 0 || (player.actedAt === null && rivals(hand, player).some(hasChips))
}

/** Against all-ins alone only their chips need matching, even if those fall short of the big blind. */
function owed(hand: Hand, player: Player): number {
  const others = rivals(hand, player)
  const target = others.some(hasChips) ? hand.bet : Math.max(...others.map((rival) => rival.bet))
  return Math.max(0, target - player.bet)
}

function pay(player: Player, wanted: number, action: Player['lastAction']): void {
  const chips = Math.min(wanted, player.stack)
  player.stack -= chips
  player.bet += chips
  player.committed += chips
  player.lastAction = action
}

function fold(player: Player): void {
  player.folded = true
  player.lastAction = 'fold'
}

const at = (hand: Hand, index: number): Player => hand.players[index] as Player
const hasChips = (player: Player): boolean => player.stack > 0
const rivals = (hand: Hand, player: Player): Player[] =>
  hand.players.filter((other) => other.id !== player.id && !other.folded)
const copy = (hand: Hand): Hand => ({ ...hand, players: hand.players.map((player) => ({ ...player })) })
