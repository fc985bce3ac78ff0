#!/usr/bin/env node
// The `spillway` command.

import { main } from './command/main.js'

const interruption = new AbortController()
// Not `once`: under npx one Ctrl-C can arrive twice, from the terminal and from npm.
process.on('SIGINT', () => interruption.abort())
for (const stream of [process.stdout, process.stderr]) {
  // A reader that has left, as `head` does, must not cost the run its files.
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error
  })
}

process.exitCode = await main(process.argv.slice(2), {
  out: (text) => process.stdout.write(text),
  err: (text) => process.stderr.write(text),
  signal: interruption.signal,
})
