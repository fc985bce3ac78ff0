import { on, once } from 'node:events'
import { describe, expect, onTestFinished, test } from 'vitest'
import WebSocket from 'ws'
import { eventually, fixture, SPILLWAY, start } from './support.js'

const script = await fixture(process.env.HONO_PACKAGE ? 'sockets-worker' : 'sockets-worker-hono4')
const durableObjects = { SPILLWAY, ROOMS: { className: 'Room', useSQLite: true } }

/** Resolves to the open socket, or to the status that refused it. */
function connect(worker, path) {
  const socket = new WebSocket(new URL(`/socket/${path}`, worker.url))
  onTestFinished(() => socket.terminate())
  return new Promise((resolve, reject) => {
    socket.on('open', () => resolve(socket)).on('error', reject)
    socket.on('upgrade', ({ headers }) => Object.assign(socket, { headers }))
    socket.on('unexpected-response', (_, response) => resolve(response.resume().statusCode))
  })
}

/** Connects as soon as the slot is free. */
async function next(worker, path) {
  let socket = null
  await eventually(async () => {
    socket = await connect(worker, path)
    return socket.readyState
  }).toBe(WebSocket.OPEN)
  return socket
}

async function echoed(socket, data) {
  socket.send(data)
  const [answer, isBinary] = await once(socket, 'message')
  return isBinary ? [...answer] : String(answer)
}

// Between these dates the runtime began to answer close frames itself, and to deliver binary data as Blobs.
describe.each(['2025-09-01', '2026-04-20'])(
  'socketLimit, with the compatibility date %s',
  (compatibilityDate) => {
    test.each(['pair', 'helper', 'object'])('holds a slot as long as a %s socket lives', async (kind) => {
      const worker = await start(script, { durableObjects, compatibilityDate })
      for (const gate of ['local', 'shared']) {
        const path = `${kind}/${gate}`
        const first = await connect(worker, path)
        expect([await echoed(first, 'hello'), await echoed(first, Uint8Array.of(1, 2))]).toEqual([
          'hello',
          [1, 2],
        ])
        if (kind !== 'helper') expect(first.headers['x-room']).toBe('blue')
        await worker.json('/skip/30000')
        expect([await connect(worker, path), await connect(worker, path)]).toEqual([503, 503])
        expect(await worker.stats('requests')).toMatchObject({ active: 0 })
        first.close(4000)
        expect((await once(first, 'close'))[0]).toBe(4000)

        const closedByServer = await next(worker, path)
        closedByServer.send('close')
        expect((await once(closedByServer, 'close')).map(String)).toEqual(['4001', 'asked'])
        ;(await next(worker, path)).terminate()
        ;(await next(worker, path)).close()
        await eventually(() => worker.stats(gate)).toMatchObject({ active: 0, peak: 1 })
      }
    })
  },
)

test('a close whose code may not be passed on still reaches the handler', async () => {
  const worker = await start(script, { durableObjects })
  const socket = await connect(worker, 'pair/local')
  // A masked close frame with the reserved code 1004, which `ws` would refuse to send.
  socket._socket.write(Uint8Array.of(0x88, 0x82, 0, 0, 0, 0, 1004 >> 8, 1004 & 0xff))
  await eventually(() => worker.json('/closes')).toEqual([1011])
  expect(await worker.stats('local')).toMatchObject({ active: 0 })
})

test('a request that is not upgraded holds no socket slot', async () => {
  const worker = await start(script, { durableObjects })
  expect(await worker.status('/socket/pair/local')).toBe(426)
  expect(await worker.stats('local')).toMatchObject({ admitted: 1, active: 0 })
})

test('a slot that was handed over is held until the Durable Object releases it', async () => {
  const worker = await start(script, { durableObjects })
  const socket = await connect(worker, 'handed-over')
  expect([await echoed(socket, 'hello'), await connect(worker, 'handed-over')]).toEqual(['hello', 503])
  socket.close(1000)
  await next(worker, 'handed-over')
})

test.each(['local', 'shared'])(
  'limitMessages on a %s rate delivers five of eight, in order',
  async (gate) => {
    const socket = await connect(await start(script, { durableObjects }), `metered/${gate}`)
    const closed = once(socket, 'close')
    for (const message of '12345678') socket.send(message)
    let delivered = ''
    for await (const [message] of on(socket, 'message', { close: ['close'] })) delivered += message
    expect([delivered, (await closed)[0]]).toEqual(['12345', 1008])
  },
)
