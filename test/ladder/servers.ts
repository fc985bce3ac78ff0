// Servers below Hono, for the tests that need to see or spoil a connection.

import { once } from 'node:events'
import { createServer } from 'node:net'
import { Hono } from 'hono'
import { onTestFinished } from 'vitest'
import { listen } from '../support/serve.js'

/** Answers every request with `handler`, and keeps each socket that it has accepted. */
export async function serving(handler, options?) {
  const { server, url, port } = await listen(new Hono().all('*', handler), options)
  const sockets = []
  server.on('connection', (socket) => sockets.push(socket))
  return { server, url, port, sockets }
}

/** Calls `reply(socket, count)` for each request, where `count` is of those before it on that connection. */
export async function rawServer(reply) {
  const server = createServer((socket) => {
    let count = 0
    socket.on('data', () => reply(socket, count++)).on('error', () => {})
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => void server.close())
  return `http://127.0.0.1:${server.address().port}`
}
