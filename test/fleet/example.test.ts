import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { lacks } from '../support/programs.js'

test.skipIf(lacks('redis-server', 'nginx'))(
  'three replicas behind nginx admit 300 with memory and 100 with Redis',
  { timeout: 90_000 },
  async () => {
    const { stdout } = await promisify(execFile)(process.execPath, [
      '--import',
      'tsx',
      'examples/fleet/run.ts',
    ])
    expect(stdout).toContain('memory  300 admitted (100 + 100 + 100), 90 refused')
    expect(stdout).toMatch(/Redis {3}100 admitted \(\d+ \+ \d+ \+ \d+\), 290 refused/)
  },
)
