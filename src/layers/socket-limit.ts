// WebSocket slot accounting: a permit is held exactly as long as the socket lives, and comes back when the
// handshake fails too.

import type { Env } from 'hono'
import { checker } from '../admission/core/options.js'
import { admission } from './admit/admission.js'
import { acquirerOf } from './admit/gate-binding.js'
import { type GateChoice, TICKET_OPTIONS, type TicketOptions } from './admit/ticket.js'
import { type GateLayer, LAYER_OPTIONS, type LayerOptions } from './layer.js'
import { socketEnding } from './runtime/socket-ending.js'
import { watchUpgrades } from './runtime/upgrades.js'

export interface SocketLimitOptions<E extends Env = Env> extends TicketOptions<E>, LayerOptions<E> {}

/**
 * Bounds open WebSockets. It goes after auth and before `upgradeWebSocket`.
 *
 * @example
 * const sockets = slots({ name: 'sockets', max: 2000, maxPerKey: 20 })
 * app.get('/socket', socketLimit(sockets), upgradeWebSocket(play))
 */
export function socketLimit<E extends Env = Env>(
  gate: GateChoice<E>,
  options: SocketLimitOptions<E> = {},
): GateLayer<E> {
  const check = checker('socketLimit')
  check.known(options, [...TICKET_OPTIONS, ...LAYER_OPTIONS])
  const acquirer = acquirerOf(check, [{ ...options, gate }], options)
  return admission(check, options, {
    ...acquirer,
    acquire(c, held) {
      watchUpgrades(c)
      return acquirer.acquire(c, held)
    },
    outliving: socketEnding,
  })
}
