// Preloaded into the server, so that the product needs no way to show its heap. It answers on a port of its own.

import { once } from 'node:events'
import { type AddressInfo, createServer } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { getHeapCodeStatistics, setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { isMainThread } from 'node:worker_threads'

export type Reading = { heapBytes: number; connections: number }

async function read(collect: () => void): Promise<Reading> {
  // Finalizers run between collections, and let go of more.
  for (let pass = 0; pass < 3; pass++) {
    collect()
    await sleep(50)
  }
  const { heapUsed, arrayBuffers } = process.memoryUsage()
  const sockets = process.getActiveResourcesInfo().filter((kind) => kind === 'TCPSocketWrap')
  // Code is left out: the compiler adds to it for many minutes, and no leak lives there.
  const code = getHeapCodeStatistics()
  const codeBytes = code.code_and_metadata_size + code.bytecode_and_metadata_size
  return { heapBytes: heapUsed + arrayBuffers - codeBytes, connections: sockets.length }
}

if (isMainThread) {
  setFlagsFromString('--expose-gc')
  const collect = runInNewContext('gc')
  const probe = createServer(async (socket) => socket.unref().end(JSON.stringify(await read(collect))))
  await once(probe.listen(0, '127.0.0.1').unref(), 'listening')
  console.log(`Probe on port ${(probe.address() as AddressInfo).port}`)
}
