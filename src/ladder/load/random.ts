// The same seed gives the same arrivals and the same mix, so two servers can meet the very same load.

export type Random = () => number

/** Numbers in [0, 1): a Weyl sequence through MurmurHash3's finaliser. */
export function seededRandom(seed: number): Random {
  let state = seed | 0
  return () => {
    state = (state + 0x9e3779b9) | 0
    let bits = Math.imul(state ^ (state >>> 16), 0x85ebca6b)
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35)
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32
  }
}

/** The wait for the next arrival of a Poisson process. */
export function poissonGapMs(random: Random, ratePerSecond: number): number {
  return (-Math.log(1 - random()) * 1000) / ratePerSecond
}

export function weightedPicker<T extends { weight: number }>(random: Random, choices: readonly T[]): () => T {
  const total = choices.reduce((sum, choice) => sum + choice.weight, 0)
  return () => {
    let left = random() * total
    for (const choice of choices) {
      left -= choice.weight
      if (left < 0) return choice
    }
    return choices.at(-1) as T
  }
}
