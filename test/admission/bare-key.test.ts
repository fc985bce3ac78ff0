import { rate, slots } from 'hono-spillway'
import { expect, test } from 'vitest'

test.each([
  ['rate', rate({ name: 'pace', limit: 1, windowMs: 60_000 })],
  ['slots', slots({ name: 'pace', maxPerKey: 1 })],
])('%s throws when given a key in place of a ticket, and charges nobody', (_, gate) => {
  expect(() => gate.enter('alice')).toThrow('gate "pace": the ticket is "alice"; it must be an object')
  expect(gate.enter().ok).toBe(true)
})
