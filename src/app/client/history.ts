/** The hand history, which is also what a screen reader hears. It is bounded, and holds still while scrolled back. */

import type { Card } from '../protocol.js'
import { cardNames } from './cards.js'
import { element, find } from './dom.js'
import type { Line } from './story.js'

const MAX_LINES = 200
const PIPS: Record<string, string> = { T: '10', c: '♣\ufe0e', d: '♦\ufe0e', h: '♥\ufe0e', s: '♠\ufe0e' }

function written(cards: Card[]): HTMLElement[] {
  const seen = element('span', '', ` ${cards.join(' ').replace(/[Tcdhs]/g, (letter) => PIPS[letter] ?? '')}`)
  seen.setAttribute('aria-hidden', 'true')
  return [seen, element('span', 'unseen', ` ${cardNames(cards)}`)]
}

export function handHistory() {
  const log = find('#history')
  return {
    add(lines: Line[]): void {
      const following = log.scrollHeight - log.scrollTop - log.clientHeight < 30
      for (const { kind, text, cards } of lines)
        log.append(element('p', kind, text, ...(cards ? written(cards) : [])))
      while (log.children.length > MAX_LINES) log.firstElementChild?.remove()
      if (following) log.scrollTop = log.scrollHeight
    },
    clear: (): void => log.replaceChildren(),
  }
}
