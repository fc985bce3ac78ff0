// Builds the demo into a temporary folder and runs it as a process of its own, on a free loopback port.

import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtemp } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'

export interface DemoProcess {
  url: string
  port: number
  /** All that it has printed. */
  output(): string
  /** Its exit code. */
  exited: Promise<number | null>
  stop(signal?: NodeJS.Signals): Promise<number | null>
}

/** Returns the folder, which is the caller's to remove. */
export async function buildDemo(...flags: string[]): Promise<string> {
  const script = fileURLToPath(new URL('../../../scripts/build-demo.mjs', import.meta.url))
  const folder = await mkdtemp(join(tmpdir(), 'spillway-demo-'))
  await promisify(execFile)(process.execPath, [script, ...flags, folder])
  return folder
}

/** The server gets no other environment than `env`. If it does not start, the error holds what it printed. */
export async function startDemo(
  folder: string,
  env: NodeJS.ProcessEnv = {},
  { cwd = folder } = {},
): Promise<DemoProcess> {
  const child = spawn(process.execPath, [join(folder, 'server.js')], { cwd, env: { PORT: '0', ...env } })
  const exited = once(child, 'close').then(([code]) => code)
  let output = ''
  const url = await new Promise<string>((resolve, reject) => {
    const read = (chunk: Buffer): void => {
      output += chunk
      const [, address] = /Play at (http:\S+)\n/.exec(output) ?? []
      if (address) resolve(address)
    }
    child.stdout.on('data', read)
    child.stderr.on('data', read)
    exited.then((code) => reject(new Error(`the server exited with ${code}:\n${output}`)), reject)
  })
  return {
    url,
    port: Number(new URL(url).port),
    output: () => output,
    exited,
    stop(signal = 'SIGKILL') {
      child.kill(signal)
      return exited
    },
  }
}
