// Builds the poker demo: node scripts/build-demo.mjs [--pages-only] [folder]
//
//   server.js, solver-worker.js   the Node server, with everything it imports but tinypool
//   public/*.html                 the pages
//   public/assets/                each client/*.page.ts as a script, and the other files of public/
//
// --pages-only leaves out the Node server: wrangler bundles the Worker itself.
// HONO_PACKAGE=hono5 builds the server on Hono's next major.

import { cpSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { build } from 'esbuild'

const { values, positionals } = parseArgs({
  options: { 'pages-only': { type: 'boolean' } },
  allowPositionals: true,
})
const root = fileURLToPath(new URL('..', import.meta.url))
const app = join(root, 'src/app')
const out = resolve(positionals[0] ?? join(root, 'build/demo'))
const assets = join(out, 'public/assets')
const filesIn = (folder) => (existsSync(join(app, folder)) ? readdirSync(join(app, folder)) : [])

// Only an earlier build is ever cleared, since the folder may be the caller's.
if (existsSync(join(assets, 'poker.js'))) rmSync(assets, { recursive: true, force: true })
mkdirSync(assets, { recursive: true })
if (!existsSync(join(out, 'package.json'))) writeFileSync(join(out, 'package.json'), '{ "type": "module" }\n')
for (const file of filesIn('public')) {
  const target = join(file.endsWith('.html') || file === 'assets' ? join(out, 'public') : assets, file)
  cpSync(join(app, 'public', file), target, { recursive: true })
}

// Tinypool starts its threads from files beside itself, so it stays where it is installed.
const tinypool = {
  name: 'tinypool',
  setup: ({ onResolve }) =>
    onResolve({ filter: /^tinypool$/ }, ({ path }) => ({
      path: out.startsWith(root) ? path : import.meta.resolve(path),
      external: true,
    })),
}

const common = { absWorkingDir: root, bundle: true, format: 'esm', logLevel: 'warning' }
const builds = [
  values['pages-only'] ||
    build({
      ...common,
      entryPoints: { server: join(app, 'node/main.ts'), 'solver-worker': join(app, 'node/solver-worker.ts') },
      outdir: out,
      platform: 'node',
      plugins: [tinypool],
      target: 'node20',
      alias: process.env.HONO_PACKAGE ? { hono: process.env.HONO_PACKAGE } : {},
      // The CommonJS packages in the bundle require Node's own modules.
      banner: { js: "const require = (await import('node:module')).createRequire(import.meta.url)" },
    }),
  build({
    ...common,
    entryPoints: filesIn('client')
      .filter((file) => file.endsWith('.page.ts'))
      .map((file) => ({ in: join(app, 'client', file), out: file.replace('.page.ts', '') })),
    outdir: assets,
    target: 'es2022',
    minify: true,
  }),
]
// esbuild has already printed what went wrong.
await Promise.all(builds).catch(() => process.exit(1))
