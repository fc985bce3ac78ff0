// The routes that a request has matched, whichever copy of Hono made it.

import type { Context } from 'hono'
import { matchedRoutes } from 'hono/route'
import type { RouterRoute } from 'hono/types'
import { stateOf } from '../request-state.js'

/**
 * Hono 4 has an ES build and a CommonJS one, and the helper of one throws on a request of the other. The request's
 * own getter does not. Hono 5 has one build, and only the helper.
 */
export function routesOf(c: Context): readonly RouterRoute[] {
  const state = stateOf(c)
  state.routes ??= (c.req as { matchedRoutes?: RouterRoute[] }).matchedRoutes ?? matchedRoutes(c)
  return state.routes
}
