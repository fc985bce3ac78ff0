// Two things that look like an overload and are none, each beside the last release: a burst of new connections, and
// a process that is short of CPU.

import { connect } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { offerLoad } from '../../src/ladder/generator.js'
import type { Check, Finding } from './checks.js'
import { percent } from './goodput.js'
import { type Server, withServer } from './launch.js'

function isServed(url: URL): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(Number(url.port), url.hostname)
    socket.write(`GET ${url.pathname} HTTP/1.1\r\nHost: bench\r\nConnection: close\r\n\r\n`)
    socket.once('data', (bytes) => resolve(bytes.includes('HTTP/1.1 200')))
    socket.on('error', () => {}).on('close', () => resolve(false))
    socket.setTimeout(10_000, () => socket.destroy())
  })
}

async function burst(count: number, path: string, work: string): Promise<Finding> {
  async function served({ url }: Server): Promise<number> {
    const answers = await Promise.all(Array.from({ length: count }, () => isServed(new URL(path, url))))
    return percent(answers.filter(Boolean).length, count)
  }
  const [own, released] = [await withServer('protect', served), await withServer('released', served)]
  const measured = `${own.toFixed(1)}% (0.2.0: ${released.toFixed(1)}%)`
  const what = `${count} new connections at once to an idle server, with ${work} each`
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
    await burst(700, '/cpu/1', '1 ms of work'),
    await burst(2000, '/cpu/0.3', '0.3 ms of work'),
    await burst(450, '/io', '20 ms on a pool of 10'),
  ],
  starved,
}
