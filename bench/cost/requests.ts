// What a layer and a refusal cost on real sockets, in requests for each second of the server's CPU. Each subject has
// a process of its own. They take short turns, so that the machine's drift falls on all alike, and are started afresh
// a few times, since V8 compiles the same code better in one process than in another.

import { fork } from 'node:child_process'
import { once } from 'node:events'
import { connect } from 'node:net'
import { compile, releasedSources } from '../support/compile.js'
import { describeMachine, pin } from '../support/machine.js'
import { median } from '../support/median.js'
import { markdownTable } from '../support/table.js'

const SETS = process.argv.includes('--quick') ? 1 : 3
const ROUNDS = 11
const CONNECTIONS = 32
const WARM_UP = 50_000
const TURN = 4000
const REQUEST = 'GET /hello HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n\r\n'

const entry = new URL('server.ts', import.meta.url)
const today = compile(entry, 'requests')
const released = compile(entry, 'requests-released', releasedSources())

async function start(script: string, subject: string, status: number) {
  const child = fork(script, [subject], { execArgv: [], env: { ...process.env, NODE_ENV: 'production' } })
  const [port] = await once(child, 'message')
  pin(child.pid, 'server')
  const sockets = Array.from({ length: CONNECTIONS }, () => connect(port, '127.0.0.1').setNoDelay())

  async function cpuMs(): Promise<number> {
    child.send('cpu')
    return (await once(child, 'message'))[0]
  }

  /** Each answer is small enough to come in one piece. */
  async function rateOver(requests: number): Promise<number> {
    const before = await cpuMs()
    let left = requests
    await Promise.all(
      sockets.map(async (socket) => {
        while (left-- > 0) {
          socket.write(REQUEST)
          const answer = String((await once(socket, 'data'))[0])
          if (!answer.startsWith(`HTTP/1.1 ${status}`)) throw new Error(`${subject} answered ${answer}`)
        }
      }),
    )
    return (1000 * requests) / ((await cpuMs()) - before)
  }

  function stop(): void {
    for (const socket of sockets) socket.destroy()
    child.disconnect()
  }
  return { rateOver, stop }
}

/** For each round of one set of processes, the rates of the baseline, the subject, and the subject as released. */
async function takeTurns(subject: string, baseline: string, status: number): Promise<number[][]> {
  const servers = await Promise.all([
    start(today, baseline, status),
    start(today, subject, status),
    start(released, subject, status),
  ])
  await Promise.all(servers.map(({ rateOver }) => rateOver(WARM_UP)))
  const rounds: number[][] = []
  for (let round = 0; round < ROUNDS; round++) {
    const rates = []
    for (const { rateOver } of servers) rates.push(await rateOver(TURN))
    rounds.push(rates)
  }
  for (const { stop } of servers) stop()
  return rounds
}

/** The row for a subject: the median of its rate over the baseline's, today and as released. */
async function compare(title: string, subject: string, baseline: string, status: number): Promise<string[]> {
  const rounds: number[][] = []
  for (let set = 0; set < SETS; set++) rounds.push(...(await takeTurns(subject, baseline, status)))
  const ratioOf = (column: number): string =>
    median(rounds.map((rates) => (rates[column] as number) / (rates[0] as number))).toFixed(2)
  return [title, ratioOf(1), ratioOf(2)]
}

console.log(describeMachine())
pin(process.pid, 'generator')
console.log(
  markdownTable(
    ['', 'Spillway', '0.2.0'],
    [
      await compare('`protect()`, over an empty middleware', 'protect', 'empty', 200),
      await compare('`rateLimit`, over the same', 'rateLimit', 'empty', 200),
      await compare('A capacity refusal, over a constant 503', 'full', 'constant', 503),
    ],
  ),
)
