import { percentiles } from '../../src/ladder/load/outcomes.js'

export function median(values: readonly number[]): number {
  return percentiles(values, 0.5)[0] ?? Number.NaN
}
