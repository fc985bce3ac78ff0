/** A message with a countdown. A screen reader hears the message once, and not every tick. */

import { element, setText } from './dom.js'
import { duration } from './format.js'

type Countdown = { waitMs?: number; lead?: string; ended?: string }

export type Notice = { show(message: string, countdown?: Countdown): void; clear(): void }

export function notice(host: HTMLElement): Notice {
  const message = element('strong')
  const clock = element('span')
  const box = element('p', 'notice', message, clock)
  let ticker: number | undefined
  host.setAttribute('role', 'alert')
  clock.setAttribute('role', 'timer')
  clock.setAttribute('aria-live', 'off')

  return {
    show(text, { waitMs, lead = 'Try again in', ended = 'You can try again now' } = {}) {
      window.clearInterval(ticker)
      setText(message, text)
      clock.hidden = waitMs === undefined
      if (waitMs !== undefined) {
        // The wall clock, because it keeps running while a phone sleeps.
        const endsAt = Date.now() + waitMs
        const tick = () => {
          const leftMs = endsAt - Date.now()
          setText(clock, leftMs > 0 ? `${lead} ${duration(leftMs)}` : ended)
          if (leftMs <= 0) window.clearInterval(ticker)
        }
        ticker = window.setInterval(tick, 250)
        tick()
      }
      if (!box.isConnected) host.append(box)
    },
    clear() {
      window.clearInterval(ticker)
      box.remove()
    },
  }
}
