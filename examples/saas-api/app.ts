// A metered API: a limit per address before auth, a pace per key and quotas per account after it, protected
// logins, and a streamed reply that pays for the tokens it used.

import { type Context, Hono } from 'hono'
import { bearerAuth } from 'hono/bearer-auth'
import { bodyLimit } from 'hono/body-limit'
import { streamSSE } from 'hono/streaming'
import { validator } from 'hono/validator'
import {
  admit,
  admitAll,
  hashKey,
  metrics,
  permitOf,
  protect,
  requestSignal,
  type StackedLimit,
  type Store,
} from 'hono-spillway'
import type { Accounts, Caller } from './accounts.js'
import { createLimits } from './limits.js'
import { MAX_TOKENS, type Model } from './model.js'

type Api = { Variables: { caller: Caller; email: string } }

const loginBody = validator('json', (body, c) => {
  if (typeof body?.email !== 'string' || typeof body.password !== 'string') {
    return c.json({ error: 'Send JSON with an "email" and a "password".' }, 400)
  }
  // One spelling for each account, or every other spelling would bring fresh guesses.
  c.set('email', body.email.trim().toLowerCase())
  return { password: body.password as string }
})

const chatBody = validator('json', (body, c) =>
  typeof body?.prompt === 'string'
    ? { prompt: body.prompt as string }
    : c.json({ error: 'Send JSON with a "prompt".' }, 400),
)

export function createApp({ accounts, model, store }: { accounts: Accounts; model: Model; store: Store }) {
  const { address, plans, streams, loginsByAddress, loginsByAccount } = createLimits(store)
  const planOf = (c: Context<Api>) => plans[c.var.caller.plan]
  const keyId = (c: Context<Api>) => c.var.caller.keyId
  const account = (c: Context<Api>) => c.var.caller.account

  const protection = protect()
  const failedLogins = admitAll<Api>(
    [{ gate: loginsByAddress }, { gate: loginsByAccount, key: (c) => hashKey(c.var.email) }],
    { refundWhen: (c) => c.res.ok, headers: false },
  )
  const auth = bearerAuth<Api>({
    async verifyToken(secret, c) {
      const caller = await accounts.findKey(secret)
      if (caller) c.set('caller', caller)
      return caller !== undefined
    },
  })
  const perRequest: StackedLimit<Api>[] = [
    { gate: (c) => planOf(c).pace, key: keyId },
    { gate: (c) => planOf(c).daily, key: account },
  ]
  const allowance = admitAll<Api>(perRequest)
  // One stack, so that a chat refused for its streams or tokens costs no request either.
  const reply = admitAll<Api>(
    [
      ...perRequest,
      { gate: streams, key: keyId },
      { gate: (c) => planOf(c).tokens, key: account, cost: MAX_TOKENS },
    ],
    { until: 'body' },
  )

  const app = new Hono<Api>()
  app.use(admit(address), protection, bodyLimit({ maxSize: 16_384 }))
  app.get('/metrics', metrics(address, protection, failedLogins, allowance, reply))

  app.post('/login', loginBody, failedLogins, async (c) =>
    (await accounts.checkPassword(c.var.email, c.req.valid('json').password))
      ? c.json({ email: c.var.email })
      : c.json({ error: 'Wrong email or password.' }, 401),
  )

  app.get('/v1/me', auth, allowance, (c) => c.json(c.var.caller))

  // Outside the allowance, so that an account that has spent it can still see why it is refused.
  app.get('/v1/usage', auth, async (c) => {
    const { daily, tokens } = planOf(c)
    return c.json({ requests: await daily.peek(account(c)), tokens: await tokens.peek(account(c)) })
  })

  app.post('/v1/chat', auth, chatBody, reply, (c) =>
    streamSSE(c, async (stream) => {
      let used = 0
      try {
        for await (const token of model(c.req.valid('json').prompt, requestSignal(c))) {
          used++
          await stream.writeSSE({ data: token })
        }
      } finally {
        // Also when the client has left or the model has failed.
        await permitOf(c, reply).settle(used)
      }
      await stream.writeSSE({ event: 'usage', data: JSON.stringify({ tokens: used }) })
    }),
  )

  return app
}
