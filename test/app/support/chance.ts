import { seededRandom } from '../../../src/ladder/load/random.js'

/** The rules' kind of chance, replayable from a seed. */
export function seeded(seed) {
  const next = seededRandom(seed)
  return (bound) => Math.floor(next() * bound)
}

/** Any legal move, with enough small raises and all-ins to build side pots. */
export function anyMove({ call, raise }, random) {
  const roll = random(10)
  if (roll === 0) return { action: 'fold' }
  if (!raise || roll < 7) return { action: call > 0 ? 'call' : 'check' }
  const between = raise.min + random(raise.max - raise.min + 1)
  return { action: 'raise', to: [raise.min, between, raise.max][roll - 7] }
}
