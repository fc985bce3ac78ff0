// Bundles Workers with esbuild and runs them in real workerd, with no Node compatibility flag.

import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'
import { Miniflare } from 'miniflare'

/** One module's text from an entry file's URL, on the major of Hono under test. */
export async function bundle(entry, options = {}) {
  const { outputFiles } = await build({
    entryPoints: entry && [fileURLToPath(entry)],
    bundle: true,
    format: 'esm',
    target: 'es2022',
    write: false,
    external: ['cloudflare:*'],
    alias: process.env.HONO_PACKAGE ? { hono: process.env.HONO_PACKAGE } : {},
    ...options,
  })
  return outputFiles[0].text
}

/**
 * Starts Workers, each given by Miniflare's options for one, such as `{ name, script }`. The first takes the
 * requests. What they print is kept in `output`. The caller calls `stop`.
 */
export async function startWorkerd(workers, options = {}) {
  const output = []
  const miniflare = new Miniflare({
    cf: false,
    handleRuntimeStdio(...streams) {
      for (const stream of streams) stream.on('data', (chunk) => output.push(String(chunk)))
    },
    ...options,
    workers: workers.map((worker) => ({ modules: true, compatibilityDate: '2026-04-20', ...worker })),
  })
  const url = await miniflare.ready.catch(async (error) => {
    await miniflare.dispose().catch(() => {})
    throw new Error(`workerd did not start: ${output.join('')}`, { cause: error })
  })
  let stopped = null
  const request = (path, init) => fetch(new URL(path, url), init)
  return {
    url,
    output,
    miniflare,
    request,
    async json(path, init) {
      const text = await (await request(path, init)).text()
      try {
        return JSON.parse(text)
      } catch {
        throw new Error(`${path} answered: ${text}`)
      }
    },
    async status(path, init) {
      const response = await request(path, init)
      await response.arrayBuffer()
      return response.status
    },
    stop() {
      stopped ??= miniflare.dispose()
      return stopped
    },
  }
}
