// The server's heap through five minutes at five times capacity, on two bottlenecks, with a new key for every request.

import { offerLoad } from '../../src/ladder/generator.js'
import { markdownTable } from '../support/table.js'
import { percent } from './goodput.js'
import { withServer } from './launch.js'

const STEPS = 10
const STEP_MS = process.argv.includes('--quick') ? 2000 : 30_000
/** Five times the 500 a second that either path can serve alone. */
const RATE_PER_SECOND = 2500

await withServer('ranked', async (server) => {
  let tenants = 0
  const requests = ['/cpu', '/io'].map((path) => ({
    path,
    headers: () => ({ tenant: `tenant-${tenants++}` }),
  }))
  const heaps: Promise<number>[] = []
  let sampler: NodeJS.Timeout | undefined
  const sample = () =>
    heaps.push(server.order({ collect: true }).then(({ heapBytes }) => heapBytes / 2 ** 20))
  const { series } = await offerLoad({
    url: server.url,
    requests,
    ratePerSecond: 2 * RATE_PER_SECOND,
    durationMs: STEPS * STEP_MS,
    bucketMs: STEP_MS,
    onStart() {
      // Just before each step ends, so that the last sample too is taken under load.
      sampler = setInterval(sample, STEP_MS - 20)
    },
  })
  clearInterval(sampler)
  const heapsMb = await Promise.all(heaps)
  const rows = series.map((step, index) => [
    (step.startMs + STEP_MS) / 1000,
    heapsMb[index]?.toFixed(1) ?? '',
    step.goodputPerSecond.toFixed(0),
    step.p99Ms?.toFixed(0) ?? '',
    `${percent(step.timedOut + step.errors, step.offered).toFixed(1)}%`,
  ])
  console.log(
    markdownTable(
      ['Seconds', 'Heap after collection, MB', 'Goodput, a second', 'p99, ms', 'Timed out'],
      rows,
    ),
  )
})
