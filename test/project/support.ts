import { spawnSync } from 'node:child_process'
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { onTestFinished } from 'vitest'

export const root = fileURLToPath(new URL('../..', import.meta.url))

/** Paths from the root, with forward slashes. */
export function filesUnder(folder, ending) {
  return readdirSync(join(root, folder), { recursive: true })
    .map((file) => `${folder}/${file.replaceAll('\\', '/')}`)
    .filter((file) => file.endsWith(ending))
    .sort()
}

/** A folder inside the checkout, where packages resolve, for the current test. */
export function scratchFolder() {
  mkdirSync(join(root, 'build'), { recursive: true })
  const folder = mkdtempSync(join(root, 'build', 'scratch-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  return folder
}

/** Runs the compiler with these settings on top of one of the project's. Returns its complaints. */
export function tsc(base, settings) {
  const project = join(scratchFolder(), 'tsconfig.json')
  writeFileSync(project, JSON.stringify({ extends: join(root, base), ...settings }))
  const compiler = join(root, 'node_modules/typescript/bin/tsc')
  const { stdout, stderr, status } = spawnSync(process.execPath, [compiler, '-p', project], {
    cwd: root,
    encoding: 'utf8',
  })
  return status === 0 ? '' : `${stdout}${stderr}exit ${status}`
}
