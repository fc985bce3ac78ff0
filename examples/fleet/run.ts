// Three replicas behind nginx, each allowing 100 requests an hour: first counting in memory, then in Redis.

import { startNginx, startRedis, startReplica, stopAll } from './programs.js'

const REQUESTS = 390
const CALLERS = 10

async function trial(title: string, redisUrl?: string): Promise<void> {
  const url = await startNginx(await Promise.all([1, 2, 3].map(() => startReplica(redisUrl))))
  const admittedBy = new Map<string, number>()
  let refused = 0

  async function caller(): Promise<void> {
    for (let sent = 0; sent < REQUESTS / CALLERS; sent++) {
      const response = await fetch(url)
      const body = await response.text()
      if (response.ok) admittedBy.set(body, (admittedBy.get(body) ?? 0) + 1)
      else if (response.status === 429) refused++
      else throw new Error(`Unexpected answer ${response.status}: ${body}`)
    }
  }

  await Promise.all(Array.from({ length: CALLERS }, caller))
  const shares = [...admittedBy.values()].join(' + ')
  console.log(`${title.padEnd(7)} ${REQUESTS - refused} admitted (${shares}), ${refused} refused`)
}

process.once('exit', stopAll)
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1))

try {
  console.log(`Three replicas behind nginx, a limit of 100 an hour, ${REQUESTS} requests from one address\n`)
  const redisUrl = await startRedis()
  await trial('memory')
  await trial('Redis', redisUrl)
  process.exit(0)
} catch (error) {
  console.error((error as Error).message)
  process.exit(1)
}
