// Request bodies are small, valid and complete before a handler sees them. An empty body asks for the defaults.

import type { MiddlewareHandler } from 'hono'
import { bodyLimit } from 'hono/body-limit'
import * as v from 'valibot'
import { type Card, MAX_NAME_LENGTH, SEATS } from '../protocol.js'
import { DECK } from '../rules/cards.js'
import { problem } from './problem.js'

const MAX_BODY_BYTES = 2048

export const smallBody = bodyLimit({
  maxSize: MAX_BODY_BYTES,
  onError: (c) => problem(c, 'body_too_large', `A body may have at most ${MAX_BODY_BYTES} bytes.`),
})

/** Puts the checked body in `c.var.body`, whatever the request's content type claims. */
function body<T>(schema: v.GenericSchema<unknown, T>): MiddlewareHandler<{ Variables: { body: T } }> {
  return async (c, next) => {
    let json: unknown
    try {
      json = JSON.parse((await c.req.text()).trim() || '{}')
    } catch {
      return problem(c, 'invalid_body', 'The body is not valid JSON.', 'body')
    }
    if (typeof json !== 'object' || json === null || Array.isArray(json)) {
      return problem(c, 'invalid_body', 'The body must be a JSON object.', 'body')
    }
    const { success, output, issues } = v.safeParse(schema, json, { abortEarly: true })
    if (!success) {
      const field = String(issues[0].path?.[0].key)
      return problem(c, 'invalid_body', `"${field}" ${issues[0].message}.`, field)
    }
    c.set('body', output)
    await next()
  }
}

function count(min: number, max: number) {
  const message = `must be a whole number from ${min} to ${max}`
  return v.pipe(v.number(message), v.integer(message), v.minValue(min, message), v.maxValue(max, message))
}

/** Also takes `as`, `AS` and `10h`. */
function cards(lengths: number[], message: string) {
  const spelling = 'must hold cards written like "As", "Td" or "9c"'
  const card = v.pipe(
    v.string(spelling),
    v.transform((text) => text.slice(0, -1).replace('10', 'T').toUpperCase() + text.slice(-1).toLowerCase()),
    v.picklist(DECK, spelling),
  )
  return v.pipe(
    v.array(card, message),
    v.check((list) => lengths.includes(list.length), message),
    v.check((list) => new Set(list).size === list.length, 'holds the same card twice'),
  )
}

const name = v.pipe(
  v.string('must be text'),
  v.trim(),
  v.maxLength(MAX_NAME_LENGTH, `may have at most ${MAX_NAME_LENGTH} characters`),
  // Half a surrogate pair cannot go into a cookie, and a direction override would rewrite the text around it.
  v.regex(/^[^\p{Cc}\p{Cs}\u202a-\u202e\u2066-\u2069]*$/u, 'may hold only printable characters'),
)

export const sessionBody = body(v.object({ name: v.optional(name) }))

export const tableBody = body(v.object({ bots: v.optional(count(0, SEATS - 1), 3) }))

export const equityBody = body(
  v.pipe(
    // Strict, since a misspelt field would give the odds of another question.
    v.strictObject(
      {
        hand: v.pipe(
          cards([2], 'must be a list of two cards'),
          v.transform((list) => list as [Card, Card]),
        ),
        board: v.optional(cards([0, 3, 4, 5], 'must be a list of 0, 3, 4 or 5 cards'), []),
        opponents: v.optional(count(1, SEATS - 1), 1),
      },
      ({ expected }) => (expected === 'never' ? 'is not one of hand, board and opponents' : 'is missing'),
    ),
    v.forward(
      v.check(({ hand, board }) => !board.some((card) => hand.includes(card)), 'repeats a card of the hand'),
      ['board'],
    ),
  ),
)
