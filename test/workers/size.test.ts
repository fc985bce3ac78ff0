import { gzipSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { bundle } from '../support/workerd.js'

async function gzippedBytes(imports, layers) {
  const contents = `import { Hono } from 'hono'; ${imports}
    export default new Hono().get('/', ${layers} (c) => c.text('hello'))`
  return gzipSync(await bundle(undefined, { stdin: { contents, resolveDir: process.cwd() }, minify: true }))
    .length
}

const limited = await gzippedBytes(
  "import { rateLimit } from './src/index.js'",
  'rateLimit({ limit: 100, windowMs: 60_000 }),',
)
const growth = limited - (await gzippedBytes('', ''))

// The target is missed. This goes red on the day it is met, and should then replace the ceiling below.
test.fails('a Worker that imports only rateLimit grows by at most 10 KB gzipped', () => {
  expect(growth).toBeLessThanOrEqual(10 * 1024)
})

test('a Worker that imports only rateLimit grows by at most 17 KB gzipped', () => {
  expect(growth).toBeLessThanOrEqual(17 * 1024)
})
