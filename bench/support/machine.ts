// The server and the generator share a machine, so each gets a core of its own where that can be arranged.

import { spawnSync } from 'node:child_process'
import { availableParallelism, cpus } from 'node:os'

const CORES = availableParallelism()
const canPin = CORES > 1 && spawnSync('taskset', ['--version']).status === 0

export function pin(pid: number | undefined, role: 'server' | 'generator'): void {
  if (canPin) spawnSync('taskset', ['-acp', String(role === 'server' ? 0 : CORES - 1), String(pid)])
}

export function describeMachine(): string {
  const sharing = canPin ? 'server and generator pinned to one each' : 'not pinned'
  return `Node ${process.versions.node}, ${cpus()[0]?.model}, ${CORES} logical cores, ${sharing}`
}
