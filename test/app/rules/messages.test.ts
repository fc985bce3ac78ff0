import fc from 'fast-check'
import { expect, test } from 'vitest'
import { parseMessage } from '../../../src/app/table/messages.js'
import { Room } from '../../../src/app/table/room.js'
import { DEFAULT_TIMING, newTable } from '../../../src/app/table/state.js'
import { seeded } from '../support/chance.js'

test.each([
  ['{', 'not valid JSON'],
  ['7', 'JSON object'],
  ['null', 'JSON object'],
  ['{}', '"type" must be'],
  ['{"type":"cheat"}', '"type" must be'],
  ['{"type":"act","turn":1}', '"action" must be'],
  ['{"type":"act","action":"fold"}', '"turn" is missing'],
  ['{"type":"act","turn":1,"action":"raise"}', '"to" is missing'],
  ['{"type":"act","turn":1,"action":"raise","to":"50"}', '"to" must be a whole number'],
  ['{"type":"act","turn":1,"action":"raise","to":1e999}', '"to" must be a whole number'],
  [new ArrayBuffer(2), 'binary'],
])('%s is answered with its fault', (data, fault) => {
  expect(parseMessage(data)).toContain(fault)
})

/** The protocol, written without the schema that it is held against. */
function isWellFormed({ type, action, turn, to }) {
  if (type !== 'act') return ['rebuy', 'sit-in', 'leave', 'ping'].includes(type)
  const isAction = action === 'raise' ? Number.isSafeInteger(to) : ['fold', 'check', 'call'].includes(action)
  return isAction && Number.isSafeInteger(turn)
}

test('whatever is sent gets a short answer, throws nothing and makes no chips', () => {
  const junk = fc.jsonValue({ maxDepth: 2 })
  const oneOf = (...values) => fc.oneof({ weight: 5, arbitrary: fc.constantFrom(...values) }, junk)
  const nearlyRight = fc
    .record({
      type: oneOf('act', 'act', 'act', 'rebuy', 'sit-in', 'ping', '__proto__', 'constructor'),
      action: oneOf('fold', 'check', 'call', 'raise', 'raise'),
      turn: oneOf(1, 1, 2, 3),
      to: fc.oneof(fc.integer({ min: -50, max: 1100 }), fc.double(), junk),
    })
    .map((message) => JSON.stringify(message))
  const cut = fc.tuple(nearlyRight, fc.nat(60)).map(([text, at]) => text.slice(0, at) + text.slice(at + 1))
  const data = fc.oneof(
    { weight: 4, arbitrary: nearlyRight },
    cut,
    fc.json(),
    fc.string({ unit: 'binary' }),
    fc.uint8Array(),
  )
  let played = 0

  fc.assert(
    fc.property(fc.array(fc.tuple(fc.nat(1), data), { minLength: 5 }), (messages) => {
      let now = 0
      let answers = []
      const viewers = ['ann', 'bob'].map((player) => ({ player, send: (answer) => answers.push(answer) }))
      const table = newTable('t', 0, DEFAULT_TIMING, { now, random: seeded(1) })
      const room = new Room(table, { now: () => now, viewers: () => viewers, keep() {} })
      for (const { player } of viewers) room.join({ id: player, name: player })
      now = 2000
      room.wake()
      for (const [sender, message] of messages) {
        const parsed = parseMessage(message)
        if (typeof parsed !== 'string') expect(parsed).toSatisfy(isWellFormed)
        const before = room.table
        answers = []
        room.receive(viewers[sender], message)
        const [answer] = answers
        if (answer.type !== 'table') expect(room.table).toBe(before)
        if (answer.type === 'error') expect(answer.detail.length).toBeLessThan(120)
        const { players, result } = room.table.hand
        expect(players.reduce((sum, player) => sum + player.stack + (result ? 0 : player.committed), 0)).toBe(
          2000,
        )
      }
      played += Number(room.table.turn > 1)
    }),
    { seed: 5, numRuns: 600 },
  )
  expect(played).toBeGreaterThan(20)
})
