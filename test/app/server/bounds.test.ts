import { expect, test } from 'vitest'
import { readBounds } from '../../../src/app/server/bounds.js'

test.each(['0', '0\r', ' 0', '"0"', '0_000', 0])('a grace of %j stops the start', (value) => {
  expect(() => readBounds({ SPILLWAY_GAME_GRACE_MS: value }, 1)).toThrow(/^SPILLWAY_GAME_GRACE_MS is 0/)
})
