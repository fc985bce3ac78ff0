// "Show my odds", with what is left of the day's allowance.

import type { Context } from 'hono'
import { type Budget, type MeteredGate, permitOf } from 'hono-spillway'
import type { Allowance, EquityQuestion } from '../protocol.js'
import type { Host } from './host.js'
import type { GuestEnv } from './session.js'

function allowanceOf(budget: Budget | undefined): Allowance {
  if (!budget || budget.limit === Infinity) return null
  return { limit: budget.limit, remaining: budget.remaining, resetMs: budget.resetMs }
}

export function oddsRoutes(host: Host, odds: MeteredGate) {
  return {
    async allowance(c: Context<GuestEnv>): Promise<Response> {
      return c.json({ allowance: allowanceOf(await odds.peek(c.var.guest.id)) })
    },
    async solve(c: Context<GuestEnv & { Variables: { body: Required<EquityQuestion> } }>): Promise<Response> {
      return c.json({ ...(await host.solve(c.var.body)), allowance: allowanceOf(permitOf(c, odds).budget) })
    },
  }
}
