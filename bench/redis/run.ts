// Runs the comparison in measure.ts as plain JavaScript, which is how users get both contenders.

import { execFileSync } from 'node:child_process'
import { compile } from '../support/compile.js'

const script = compile(new URL('measure.ts', import.meta.url), 'redis')
execFileSync(process.execPath, [script, ...process.argv.slice(2)], { stdio: 'inherit' })
