// Builds the demo and runs the real server process on a free loopback port.

import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { afterAll, beforeAll, onTestFinished } from 'vitest'

const script = fileURLToPath(new URL('../../../scripts/build-demo.mjs', import.meta.url))

/** No pauses to speak of, so that a hand takes milliseconds. */
export const QUICK_GAME = { SPILLWAY_GAME_BOT_MS: '5', SPILLWAY_GAME_PAUSE_MS: '200' }

/** Builds into a new temporary folder, and returns it. */
export async function buildDemo() {
  const folder = await mkdtemp(join(tmpdir(), 'spillway-demo-'))
  await promisify(execFile)(process.execPath, [script, folder])
  return folder
}

/**
 * Starts a built server with only the given environment. It resolves to `{ url, port, output(), exited, stop() }`,
 * or rejects with what the server printed. `stop` sends SIGKILL unless given another signal.
 */
export async function startDemo(folder, env = {}, { cwd = folder } = {}) {
  const child = spawn(process.execPath, [join(folder, 'server.js')], { cwd, env: { PORT: '0', ...env } })
  const exited = once(child, 'close').then(([code]) => code)
  let output = ''
  const url = await new Promise((resolve, reject) => {
    const read = (chunk) => {
      output += chunk
      const address = /Play at (http:\S+)\n/.exec(output)
      if (address) resolve(address[1])
    }
    child.stdout.on('data', read)
    child.stderr.on('data', read)
    exited.then((code) => reject(new Error(`the server exited with ${code}:\n${output}`)))
  })
  const stop = (signal = 'SIGKILL') => {
    child.kill(signal)
    return exited
  }
  return { url, port: Number(new URL(url).port), output: () => output, exited, stop }
}

/** Builds once for this file. The function it returns starts a server that ends with the current test. */
export function useDemo() {
  let folder = ''
  beforeAll(async () => {
    folder = await buildDemo()
  })
  afterAll(() => rm(folder, { recursive: true, force: true }))
  return async (env = {}, options = {}) => {
    const server = await startDemo(folder, env, options)
    onTestFinished(() => server.stop())
    return server
  }
}
