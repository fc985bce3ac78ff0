import { expect, test } from 'vitest'
import { lineChart } from '../../src/ladder/chart/chart.js'
import { scale } from '../../src/ladder/chart/scale.js'

const panel = (series, y = {}) => ({ title: 'panel', x: { label: 'x' }, y: { label: 'y', ...y }, series })
const chartOf = (...panels) => lineChart({ title: 'chart', panels })
const lines = (svg) =>
  [...svg.matchAll(/<g class="(s\d)"><path d="([^"]*)"/g)].map(([, look, d]) => ({ look, d }))

test.each([
  [{}, [3, 97], '0 20 40 60 80 100'],
  [{}, [0.3], '0 0.05 0.1 0.15 0.2 0.25 0.3'],
  [{}, [24_000], '0 5k 10k 15k 20k 25k'],
  [{ log: true }, [21, 480], '20 50 100 200 500'],
  [{ log: true }, [0, 0.4, 900], '0.1 1 10 100 1k'],
])('an axis %j over %j has round ticks from end to end', (axis, values, expected) => {
  const { ticks } = scale({ label: '', ...axis }, values, 0, 100)
  expect(ticks.map((tick) => tick.text).join(' ')).toBe(expected)
  expect([ticks[0].at, ticks.at(-1).at]).toEqual([0, 100])
})

test('text stays text', () => {
  const text = '<b a="1">&\0'
  const described = { title: text, x: { label: text, format: () => text }, rules: [{ y: 1, label: text }] }
  const svg = lineChart({
    title: text,
    subtitle: text,
    panels: [{ ...panel([{ name: text, points: [] }]), ...described }],
  })
  expect(svg).toContain('&#60;b a=&#34;1&#34;&#62;&#38; <')
  expect(svg).not.toMatch(/<b |&(?!#)/)
})

test('a missing value breaks the line', () => {
  const points = [1, 2, undefined, 4, 5].map((y, x) => [x, y])
  const { d } = lines(chartOf(panel([{ name: 'a', points }]))).at(-1)
  expect(d.replace(/[^ML]/g, '')).toBe('MLML')
})

test('a series looks the same in the legend and in every panel', () => {
  const [a, b] = ['a', 'b'].map((name) => ({ name, points: [[1, 1]] }))
  expect(lines(chartOf(panel([a, b]), panel([b]))).map(({ look }) => look)).toEqual([
    's0',
    's1',
    's0',
    's1',
    's1',
  ])
})

test.each([[[]], [[0]], [[1]], [[Number.NaN, Infinity]]])('the values %j can be drawn', (values) => {
  const series = [{ name: 'a', points: values.map((value) => [value, value]) }]
  expect(chartOf(panel(series), panel(series, { log: true }))).not.toMatch(/NaN|Infinity|undefined/)
})
