// npm run demo:ladder: how many full tables of playing clients this machine holds inside a latency budget.
// It loads only a server that it starts itself, with the limits lifted so that the machine is what gets measured.

import { rm } from 'node:fs/promises'
import { setTimeout as sleep } from 'node:timers/promises'
import { climb } from '../../ladder/climb.js'
import { progress, report } from '../../ladder/report.js'
import { SEATS } from '../protocol.js'
import { command } from './command.js'
import { Guest } from './guest.js'
import { PlayingTables } from './playing-tables.js'
import { buildDemo, startDemo } from './server-process.js'

const LIFTED = {
  SPILLWAY_ADDRESS_LIMIT: 'off',
  SPILLWAY_ADDRESS_SESSION_LIMIT: 'off',
  SPILLWAY_MESSAGES_LIMIT: 'off',
  SPILLWAY_TABLES_MAX: 'off',
  SPILLWAY_TABLES_MAX_PER_KEY: 'off',
  SPILLWAY_SOCKETS_MAX: 'off',
  SPILLWAY_SOCKETS_MAX_PER_KEY: 'off',
}
/** Long enough for the newest table's first deal. */
const SETTLE_MS = 2000

await command({
  usage: 'Usage: npm run demo:ladder -- [options]',
  flags: {
    'budget-ms': { default: 100, max: 5000, help: 'the p99 allowed from a move to its answer' },
    start: { default: 300, max: 4000, help: 'tables in the first step' },
    max: { default: 3000, max: 4000, help: `the most tables to try, at ${SEATS} sockets each` },
    'step-ms': { default: 5000, max: 60_000, help: 'how long each step is measured' },
  },
  async run({ 'budget-ms': budgetMs, start, max, 'step-ms': stepMs }, words, signal) {
    if (words.length > 0)
      throw new Error('The ladder starts its own server, and takes only options. See --help.')
    const folder = await buildDemo()
    const server = await startDemo(folder, LIFTED)
    const guest = (): Promise<Guest> => new Guest(server.url).signIn()
    try {
      const tables = new PlayingTables([
        await guest(),
        ...(await Promise.all(Array.from({ length: SEATS - 1 }, guest))),
      ])
      console.error(`Tables of ${SEATS} clients, with a move about every second at each. Ctrl-C stops.`)
      const ladder = await climb({
        start: Math.min(start, max),
        max,
        budgetMs,
        signal,
        ...progress('tables', (text) => process.stderr.write(text)),
        async measure(count) {
          await tables.resize(count, signal)
          await sleep(SETTLE_MS, undefined, { signal })
          return tables.measure(stepMs, budgetMs, signal)
        },
      })
      console.log(`\n${report(ladder, 'tables')}`)
      if (!ladder.operatingLevel) throw new Error('Try a lower --start or a larger --budget-ms.')
      console.log(`\nSPILLWAY_TABLES_MAX=${ladder.operatingLevel}`)
      console.log(`SPILLWAY_SOCKETS_MAX=${ladder.operatingLevel * SEATS}`)
    } finally {
      await server.stop()
      await rm(folder, { recursive: true, force: true })
    }
  },
})
