import { afterEach, expect, test, vi } from 'vitest'
import { IdleCache } from '../../src/admission/stores/idle-cache.js'

const cacheOfText = () => new IdleCache<string>(1000, (text) => text.length)

afterEach(() => void vi.useRealTimers())

test('an entry is kept while it is used, and then forgotten with no further call and no timer left', () => {
  vi.useFakeTimers()
  const cache = cacheOfText()
  cache.set('ann', 'a')
  vi.advanceTimersByTime(1999)
  expect(cache.get('ann')).toBe('a')
  vi.advanceTimersByTime(1000)
  expect(cache.get('ann')).toBe('a')
  vi.advanceTimersByTime(2000)
  expect([cache.get('ann'), vi.getTimerCount()]).toEqual([undefined, 0])
})

test('a flood of keys pushes out the oldest', () => {
  const cache = cacheOfText()
  for (let key = 0; key < 5000; key++) cache.set(`${key}`, 'x'.repeat(1000))
  expect([cache.get('0'), cache.get('4999')?.length]).toEqual([undefined, 1000])
})
