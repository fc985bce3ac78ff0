// Real servers on free loopback ports, closed when the test ends.

import { once } from 'node:events'
import { createServer } from 'node:net'
import { serve } from '@hono/node-server'
import { onTestFinished } from 'vitest'

/** Serves a Hono app for the current test. `options` go to node-server. */
export async function listen(app, options = {}) {
  const server = serve({ fetch: app.fetch, port: 0, hostname: '127.0.0.1', ...options })
  const sockets = new Set()
  server.on('connection', (socket) => {
    sockets.add(socket)
    socket.once('close', () => sockets.delete(socket))
  })
  await once(server, 'listening')
  onTestFinished(() => {
    server.close()
    for (const socket of sockets) socket.destroy()
  })
  const { port } = server.address()
  return { server, port, url: `http://127.0.0.1:${port}` }
}

/** A port that was free a moment ago, for programs that cannot be told to pick their own. */
export async function freePort() {
  const probe = createServer().listen(0, '127.0.0.1')
  await once(probe, 'listening')
  const { port } = probe.address()
  await once(probe.close(), 'close')
  return port
}
