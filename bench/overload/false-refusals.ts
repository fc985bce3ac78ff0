// Two things that look like an overload and are none, each beside the last release: a burst to an idle server, and
// a process that is short of CPU.

import { connect, type Socket } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { offerLoad } from '../../src/ladder/generator.js'
import type { Check, Finding } from './checks.js'
import { percent } from './goodput.js'
import { type Server, withServer } from './launch.js'

/** A burst on open connections is spread over this long. Read in a single turn, it would never be seen to grow. */
const SPREAD_MS = 200

function dial(url: string): Socket {
  const { port, hostname } = new URL(url)
  const socket = connect(Number(port), hostname).on('error', () => {})
  return socket.setTimeout(10_000, () => socket.destroy())
}

function isServed(socket: Socket, path: string): Promise<boolean> {
  return new Promise((resolve) => {
    if (socket.destroyed) return resolve(false)
    socket.write(`GET ${path} HTTP/1.1\r\nHost: bench\r\n\r\n`)
    socket.once('data', (bytes) => resolve(bytes.includes('HTTP/1.1 200')))
    socket.once('close', () => resolve(false))
  })
}

const BURSTS = {
  new: (url: string, count: number, path: string) =>
    Promise.all(Array.from({ length: count }, () => isServed(dial(url), path))),
  async open(url: string, count: number, path: string) {
    const sockets = Array.from({ length: count }, () => dial(url))
    await Promise.all(sockets.map((socket) => isServed(socket, '/hello')))
    // Until most requests have come on connections that were open.
    await Promise.all(sockets.map((socket) => isServed(socket, '/hello')))
    return Promise.all(
      sockets.map((socket, index) => sleep((SPREAD_MS * index) / count).then(() => isServed(socket, path))),
    )
  },
}

async function burst(count: number, how: keyof typeof BURSTS, path: string, work: string): Promise<Finding> {
  async function served({ url }: Server): Promise<number> {
    const answers = await BURSTS[how](url, count, path)
    return percent(answers.filter(Boolean).length, count)
  }
  const [own, released] = [await withServer('protect', served), await withServer('released', served)]
  const measured = `${own.toFixed(1)}% (0.2.0: ${released.toFixed(1)}%)`
  const what = `A burst on ${count} ${how} connections to an idle server, with ${work} each`
  return { what, target: '99% served', measured, met: own >= 99 }
}

/** Stops the server for a third of the time, in spells of about `stopMs`, as a CPU quota or a busy host does. */
async function lostWhileStarved({ url, pid }: Server, path: string, stopMs: number): Promise<number> {
  let isOver = false
  const load = { url: url + path, ratePerSecond: 2000, durationMs: 3000, skipShare: 0, timeoutMs: 5000 }
  const result = offerLoad(load).finally(() => (isOver = true))
  while (!isOver) {
    await sleep(2 * stopMs * (0.5 + Math.random()))
    process.kill(pid, 'SIGSTOP')
    await sleep(stopMs * (0.5 + Math.random()))
    process.kill(pid, 'SIGCONT')
  }
  const { offered, ok } = await result
  return percent(offered - ok, offered)
}

async function starved(): Promise<Finding[]> {
  const lost = { protect: [] as number[], released: [] as number[], none: [] as number[] }
  for (const path of ['/steady', '/tail']) {
    for (const stopMs of [10, 33, 100]) {
      const guards = stopMs === 33 ? (['protect', 'released', 'none'] as const) : (['protect'] as const)
      for (const guard of guards)
        lost[guard].push(await withServer(guard, (server) => lostWhileStarved(server, path, stopMs)))
    }
  }
  const what = 'Runs that lost a request, of a cold route at 2,000 a second with a third of the CPU taken'
  const describe = (runs: number[]): string =>
    `${runs.filter(Boolean).length} of ${runs.length}, losing ${runs.map((share) => share.toFixed(0)).join(', ')}%`
  const measured = `${describe(lost.protect)} (0.2.0: ${describe(lost.released)}; unguarded: ${describe(lost.none)})`
  return [{ what, target: 'none', measured, met: !lost.protect.some(Boolean) }]
}

export const FALSE_REFUSAL_CHECKS: Record<string, Check> = {
  burst: async () => [
    await burst(700, 'new', '/cpu/1', '1 ms of work'),
    await burst(2000, 'new', '/cpu/0.3', '0.3 ms of work'),
    await burst(450, 'new', '/io', '20 ms on a pool of 10'),
    await burst(900, 'open', '/cpu/1', '1 ms of work'),
    await burst(450, 'open', '/cpu', '2 ms of work'),
  ],
  starved,
}
