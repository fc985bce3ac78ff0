// When a WebSocket has really ended.

import type { Outliving } from './body-ending.js'
import { upgradingSocket, whenClosed } from './node.js'
import { relaySocket } from './socket-relay.js'
import { whenUpgradeEnds } from './upgrades.js'
import { ON_WORKERS } from './workers.js'

export const socketEnding: Outliving = (c, over) => {
  const ended = (): void => void over('complete')
  // A failed handshake fires neither onOpen nor onClose, but the raw socket always closes.
  const socket = upgradingSocket(c)
  if (socket) whenClosed([socket], ended)
  else if (ON_WORKERS) relaySocket(c, ended)
  else whenUpgradeEnds(c, ended)
}
