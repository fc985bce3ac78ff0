import {
  breaker,
  deadline,
  hedge,
  memoryStore,
  overload,
  protect,
  rate,
  retry,
  retryBudget,
  timeout,
} from 'hono-spillway'
import { expect, test } from 'vitest'

const clock = 5

test.each([
  ['rate', () => rate({ limit: 1, windowMs: 1, clock })],
  ['breaker', () => breaker({ clock })],
  ['overload', () => overload({ clock })],
  ['memoryStore', () => memoryStore({ clock })],
  ['deadline', () => deadline(1, { clock })],
  ['protect', () => protect({ clock })],
  ['timeout', () => timeout(1, { clock })],
  ['retry', () => retry({ clock })],
  ['hedge', () => hedge({ afterMs: 1, clock })],
  ['retryBudget', () => retryBudget({ clock })],
])('%s throws at construction when its clock is none', (name, build) => {
  expect(build).toThrow(`${name}: clock is 5; it must be a Clock`)
})
