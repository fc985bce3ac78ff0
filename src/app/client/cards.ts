/** Draws cards and chips, and names them for those who cannot see them. */

import { BIG_BLIND, type Card } from '../protocol.js'
import { element, svgElement } from './dom.js'
import { whole } from './format.js'

const RANKS: Record<string, string> = { T: '10', J: 'jack', Q: 'queen', K: 'king', A: 'ace' }
const SUITS: Record<string, string> = { c: 'clubs', d: 'diamonds', h: 'hearts', s: 'spades' }

/** A card, or `back` for one that lies face down. */
export type Face = Card | 'back'

export const cardName = ([rank = '', suit = '']: Card): string => `${RANKS[rank] ?? rank} of ${SUITS[suit]}`
export const cardNames = (cards: Card[]): string => cards.map(cardName).join(', ')

function drawCard(face: Face): HTMLElement {
  const card = element('span', face === 'back' ? 'card back' : 'card')
  card.dataset.face = face
  if (face === 'back') return card
  const [rank = '', suit = ''] = face
  const pip = svgElement('svg')
  pip.append(svgElement('use', { href: `#suit-${suit}` }))
  card.append(element('b', '', rank === 'T' ? '10' : rank), pip)
  card.dataset.suit = suit
  card.setAttribute('role', 'img')
  card.setAttribute('aria-label', cardName(face))
  return card
}

/** Only new cards are dealt in; the others stay put. Given the `winning` cards, the rest are dimmed. */
export function showCards(host: HTMLElement, faces: Face[], winning: Face[] = []): void {
  while (host.children.length > faces.length) host.lastElementChild?.remove()
  faces.forEach((face, index) => {
    const old = host.children[index]
    const card = old?.getAttribute('data-face') === face ? old : drawCard(face)
    if (!old) host.append(card)
    else if (card !== old) old.replaceWith(card)
    card.setAttribute('data-plays', winning.length ? String(winning.includes(face)) : '')
  })
}

export function chips(amount: number): HTMLElement {
  const pile = element('span', 'chips', whole(amount))
  pile.dataset.size = amount <= BIG_BLIND ? 'small' : amount < 20 * BIG_BLIND ? 'medium' : 'large'
  return pile
}
