import fc from 'fast-check'
import { expect, test } from 'vitest'
import { retryAfterMs } from '../../src/service/retry-after.js'

const NOW = Date.UTC(2027, 0, 1)
const seeded = { seed: 9110, numRuns: 3000 }
const read = (value, date) =>
  retryAfterMs(
    new Map([
      ['retry-after', value],
      ['date', date],
    ]),
    NOW,
  )

/** The three forms of an HTTP date. */
function spellings(ms) {
  const fixed = new Date(ms).toUTCString()
  const [weekday, day, month, year, time] = fixed.replace(',', '').split(' ')
  const longDay = ['Sun', 'Mon', 'Tues', 'Wednes', 'Thurs', 'Fri', 'Satur'][new Date(ms).getUTCDay()]
  return [
    fixed,
    `${longDay}day, ${day}-${month}-${year.slice(2)} ${time} GMT`,
    `${weekday} ${month} ${day.replace(/^0/, ' ')} ${time} ${year}`,
  ]
}

test.each([
  ['0', 0],
  ['007', 7000],
  ['1.5', 1500],
  ['9'.repeat(400), Infinity],
  ['Sunday, 06-Nov-94 08:49:37 GMT', 0],
])('%s is a wait', (value, ms) => {
  expect(read(value)).toBe(ms)
})

test.each([
  null,
  '',
  '-1',
  '1e3',
  '0x10',
  'soon 5',
  '2027-01-02',
  'Wed, 31 Feb 2027 00:00:00 GMT',
  'Fri, 01 Foo 2027 00:00:00 GMT',
  'Fri, 01 Jan 2027 25:00:00 GMT',
  'Fri, 01 Jan 2027 00:00:07 PST',
])('%j is no advice', (value) => {
  expect(read(value)).toBeUndefined()
})

test("a date is measured by the server's clock when it sends one", () => {
  const [serverNow] = spellings(NOW - 3_600_000)
  expect(read(spellings(NOW - 3_595_000)[0], serverNow)).toBe(5000)
  expect(read(spellings(NOW + 5000)[0], 'junk')).toBe(5000)
})

test('every spelling of a date within 45 years gives the exact wait', () => {
  const seconds = fc.integer({ min: -1.4e9, max: 1.4e9 })
  const exact = (s) => spellings(NOW + s * 1000).every((text) => read(text) === Math.max(0, s * 1000))
  fc.assert(fc.property(seconds, exact), seeded)
})

test('junk and damaged dates never throw, and never give a negative wait or NaN', () => {
  const damaged = fc
    .tuple(fc.nat(1e9), fc.nat(2), fc.nat(32), fc.constantFrom(...'0139 :-,x', ''))
    .map(([s, form, at, text]) => [...spellings(NOW + s * 1000)[form]].with(at % 24, text).join(''))
  const value = fc.oneof(damaged, fc.string({ unit: 'binary' }), fc.double().map(String))
  fc.assert(
    fc.property(value, value, (text, date) => (read(text, date) ?? 0) >= 0),
    seeded,
  )
})
