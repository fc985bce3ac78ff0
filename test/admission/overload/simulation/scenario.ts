// A scenario is a test that should hold on every seed: it runs on 2 in `npm test`, and on 40 in the full suite.
// `SEEDS=100` says how many to try, and `SEED=41` the first.
//
// The shedder decides by statistics, and now and then misses a bound, so the default seeds are always the same.
// docs/internals/overload.md says how often, and lists the known misses.

import { fileURLToPath } from 'node:url'
import { runInThisContext } from 'node:vm'
import { buildSync } from 'esbuild'
import { expect, test } from 'vitest'

// Vitest turns every use of an import into a call, which would make the simulations several times slower.
const [{ text }] = buildSync({
  entryPoints: [fileURLToPath(new URL('simulate.ts', import.meta.url))],
  bundle: true,
  write: false,
  globalName: 'bundle',
}).outputFiles
const bundle = runInThisContext(`(() => { ${text}; return bundle })()`)

const count = Number(process.env.SEEDS ?? (process.env.SKIP_NOTHING ? 40 : 2))
const first = Number(process.env.SEED ?? 1)

/** Seeds that are known to be hard for a scenario, which always runs on them too. */
const HARD_SEEDS = [
  [1_054_195, /no bottleneck.* on 20 routes, 'uneven'/],
  [200_006, /no bottleneck.* on 20 routes, 'even'/],
  [7_327_882, /at 80% of capacity: heavy cpu$/],
  [2011, /a pool that slows down with no surge/],
  [10, /filled at the same moment/],
  [56, /filled at the same moment/],
  [356, /floods a pool later/],
]

function seedsOfThisTest() {
  const hard = HARD_SEEDS.filter(([, name]) => name.test(expect.getState().currentTestName))
  return [...Array.from({ length: count }, (_, index) => first + index), ...hard.map(([each]) => each)]
}

let seed = 0

export const simulate = (build, options) => bundle.simulate(build, { ...options, seed })

const onEverySeed =
  (check) =>
  (...parameters) => {
    const failures = []
    for (seed of seedsOfThisTest()) {
      try {
        check(...parameters)
      } catch (error) {
        failures.push(`SEED=${seed}: ${error.message}, at ${error.stack.match(/[\w-]+\.test\.ts:\d+/)}`)
      }
    }
    if (failures.length > 0) expect.fail(failures.join('\n'))
  }

const timeoutMs = 15_000 * count

export const scenario = (name, check) => test(name, () => onEverySeed(check)(), timeoutMs)
scenario.each = (cases) => (name, check) => test.each(cases)(name, onEverySeed(check), timeoutMs)
