import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { filesUnder, root, tsc } from './support.js'

/** Points `hono` and its subpaths at the declarations of one installed major. */
function pathsFor(honoPackage) {
  const folder = join(root, 'node_modules', honoPackage)
  const { exports } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
  const hono = Object.entries(exports)
    .filter(([, target]) => target.types)
    .map(([path, { types }]) => [`hono${path.slice(1)}`, [join(folder, types)]])
  return {
    ...Object.fromEntries(hono),
    'hono-spillway': [join(root, 'src/index.ts')],
    'hono-spillway/*': [join(root, 'src/*.ts')],
  }
}

test.each(['hono', 'hono5'])('the type tests hold with %s', (honoPackage) => {
  const files = filesUnder('test', '.test-d.ts').map((file) => join(root, file))
  expect(files.length).toBeGreaterThan(1)
  expect(
    tsc('tsconfig.json', { files, include: [], compilerOptions: { paths: pathsFor(honoPackage) } }),
  ).toBe('')
})
