// The serverless guide's sample with each HTTP client, on two instances of each host.

import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { handle as onLambda } from 'hono/aws-lambda'
import { handle as onVercel } from 'hono/vercel'
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { neon, upstash } from '../fleet/servers.js'
import { scratchFolder } from '../project/support.js'
import { guide, samplesOf } from '../runtimes/manual.js'
import { eventually } from '../support/eventually.js'
import { lacks } from '../support/programs.js'
import { startRedis } from '../support/redis.js'
import { neonEndpoint, startUpstash, TOKEN } from '../support/stand-ins.js'
import { bundle, startWorkerd } from '../support/workerd.js'

const [withUpstash, withNeon] = samplesOf(guide('serverless'), 'ts')
const host = 'api.example.com'

const SERVICES = {
  upstash: { program: 'redis-server', start: upstash, code: withUpstash },
  neon: {
    program: 'postgres',
    start: neon,
    code: `import { neonConfig } from '@neondatabase/serverless'
      neonConfig.fetchEndpoint = ${neonEndpoint}
      ${withNeon}${withUpstash.replace(/^(import.*redis'|const store).*/gm, '')}`,
  },
}

/** Each starts an instance, and resolves to a function that sends it an account's request. */
const HOSTS = {
  async Lambda(script, env) {
    const handler = onLambda(await load(script, env))
    const requestContext = { domainName: host, http: { method: 'POST', sourceIp: '203.0.113.1' } }
    const event = { version: '2.0', rawPath: '/reports', rawQueryString: '', requestContext }
    return async (authorization) => {
      const { statusCode } = await handler({ ...event, headers: { host, authorization } }, {})
      return { status: statusCode }
    }
  },
  async Vercel(script, env) {
    const handler = onVercel(await load(script, env))
    return (authorization) =>
      handler(new Request(`https://${host}/reports`, { method: 'POST', headers: { authorization } }))
  },
  async Workers(script, bindings) {
    const workerd = await startWorkerd([{ script, bindings, compatibilityFlags: ['nodejs_compat'] }])
    onTestFinished(workerd.stop)
    return (authorization) => workerd.request('/reports', { method: 'POST', headers: { authorization } })
  },
}

async function load(script, env) {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value)
  const file = join(scratchFolder(), 'instance.mjs')
  writeFileSync(file, script)
  return (await import(file)).default
}

for (const [name, { program, start, code }] of Object.entries(SERVICES)) {
  describe.skipIf(lacks(program))(`with ${name}`, () => {
    let server = null
    let script = ''

    beforeAll(async () => {
      server = await start()
      const contents = code
        .replace(/^declare function accountOf.*/m, 'const accountOf = async (header) => header')
        .replace('limit: 10_000', 'limit: 6')
      const resolveDir = fileURLToPath(new URL('.', import.meta.url))
      script = await bundle(undefined, { stdin: { contents, resolveDir, loader: 'ts' } })
    })
    afterAll(() => server.close())

    test.each(Object.keys(HOSTS))(
      'on %s, two instances take turns on one slot, refuse in an outage, and serve exactly the quota',
      async (account) => {
        vi.spyOn(console, 'warn').mockImplementation(() => {})
        const url = server.address
        const env = { UPSTASH_REDIS_REST_URL: url, UPSTASH_REDIS_REST_TOKEN: TOKEN, DATABASE_URL: url }
        const [one, other] = [await HOSTS[account](script, env), await HOSTS[account](script, env)]
        const status = async (instance, from = account) => (await instance(from)).status
        for (const instance of [one, other, one, other]) expect(await status(instance)).toBe(200)

        server.freeze()
        const during = await Promise.all([status(one), status(one)]).finally(server.thaw)
        expect(during).toEqual([503, 503])

        await eventually(() => status(one)).toBe(200)
        expect([await status(other), await status(one), await status(other)]).toEqual([200, 429, 429])
        const burst = await Promise.all([...'abcdefgh'].map((letter) => status(one, account + letter)))
        expect(new Set(burst)).toEqual(new Set([200]))
      },
    )
  })
}

test.skipIf(lacks('redis-server'))(
  'on Workers, a slot released while Upstash is away comes back with no further request',
  async () => {
    const server = await startRedis()
    const service = await startUpstash(server.port)
    onTestFinished(() => [service.close(), server.close()][1])
    const contents = `
    import { Redis } from '@upstash/redis'
    import { Hono } from 'hono'
    import { admit, slots } from 'hono-spillway'
    import { redisStore } from 'hono-spillway/redis'
    const redis = new Redis({ url: '${service.url}', token: '${TOKEN}' })
    let backAt = 0
    const exec = (command) => (Date.now() < backAt ? Promise.reject(new Error('cut')) : redis.exec(command))
    const store = redisStore({ exec, createScript() {} }, { timeoutMs: 20_000, onStatus() {} })
    const seats = slots({ name: 'seats', max: 1, leaseMs: 3_600_000, store })
    export default new Hono().get('/', admit(seats), (c) => c.json((backAt = Date.now() + 3000)))`
    const resolveDir = fileURLToPath(new URL('.', import.meta.url))
    const script = await bundle(undefined, { stdin: { contents, resolveDir } })
    const workerd = await startWorkerd([{ script, compatibilityFlags: ['nodejs_compat'] }])
    onTestFinished(workerd.stop)
    const client = server.connect()
    expect([(await workerd.request('/')).status, (await client.keys('*leases')).length]).toEqual([200, 1])
    await eventually(() => client.keys('*leases')).toEqual([])
  },
)
