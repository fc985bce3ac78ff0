// An axis that covers its data, with ticks on round numbers, whatever the data: none, one value, all zeros.

export interface Axis {
  label: string
  /** A logarithmic axis draws values of 0 and below at its foot. */
  log?: boolean
  /** Default: 0, or on a logarithmic axis a round number below the data. */
  min?: number
  /** Values beyond `min` or `max` are drawn at the edge. */
  max?: number
  ticks?: readonly number[]
  format?(value: number): string
}

export interface Scale {
  ticks: { at: number; text: string }[]
  /** The pixel for a value. */
  at(value: number): number
}

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 })

export function scale(axis: Axis, values: readonly number[], fromPx: number, toPx: number): Scale {
  const data = [...values, ...(axis.ticks ?? [])].filter((value) => !axis.log || value > 0)
  if (data.length === 0) data.push(1)
  const low = axis.min ?? data.reduce((a, b) => Math.min(a, b), axis.log ? Infinity : 0)
  const high = axis.max ?? data.reduce((a, b) => Math.max(a, b))
  const ticks = axis.ticks ?? (axis.log ? logTicks(low, high) : linearTicks(low, high))
  const min = axis.min ?? Math.min(low, ...ticks)
  const max = axis.max ?? Math.max(high, ...ticks)
  const warp = axis.log ? Math.log : (value: number) => value
  const span = warp(max) - warp(min) || 1
  const at = (value: number): number => {
    const share = (warp(Math.min(max, Math.max(min, value))) - warp(min)) / span
    return Math.round((fromPx + share * (toPx - fromPx)) * 10) / 10
  }
  const format = axis.format ?? ((value: number) => compact.format(value).replace('K', 'k'))
  const shown = ticks.filter((tick) => tick >= min && tick <= max)
  return { at, ticks: shown.map((tick) => ({ at: at(tick), text: format(tick) })) }
}

function linearTicks(low: number, high: number): number[] {
  const rough = (high - low || 1) / 6
  const power = 10 ** Math.floor(Math.log10(rough))
  const step = power * ([1, 2, 5].find((multiple) => multiple * power >= rough) ?? 10)
  const first = Math.floor(low / step)
  const count = Math.max(2, Math.ceil(high / step) - first + 1)
  return Array.from({ length: count }, (_, index) => Number(((first + index) * step).toPrecision(12)))
}

function logTicks(low: number, high: number): number[] {
  const multiples = high / low > 300 ? [1] : high / low > 30 ? [1, 3] : [1, 2, 5]
  const round: number[] = []
  for (let power = Math.floor(Math.log10(low)); power <= Math.ceil(Math.log10(high)); power++) {
    round.push(...multiples.map((multiple) => Number(`${multiple}e${power}`)))
  }
  const first = round.findLastIndex((tick) => tick <= low)
  return round.slice(first, round.findIndex((tick) => tick >= high) + 1)
}
