// Tells a body that is still being produced from one that is all there. A Response does not say which it has.

import { nothing } from '../../admission/core/abort.js'
import { sleep, systemClock } from '../../admission/core/clock.js'
import type { MaybePromise } from '../../admission/core/gate.js'
import { readerOfCopy } from '../../service/peek-body.js'
import { partsOf } from './light-response.js'
import { ON_WORKERS } from './workers.js'

/** Bun and Workers hand out a long text in pieces, none shorter than this but the last. */
const PIECE_BYTES = 4096
const MOST_BYTES = 1 << 20
const MICROTASKS_PER_READ = 16

const examined = new WeakMap<Response, MaybePromise<boolean>>()

export function isStreaming(response: Response): MaybePromise<boolean> {
  const parts = partsOf(response)
  if (parts && !(parts[1] instanceof ReadableStream)) return false
  // An error that has been sent already, as that of Hono's `timeout` has. To ask for its body would throw.
  if (parts && parts[0] >= 400 && (parts[1] as ReadableStream).locked) return false
  const streams = examined.get(response) ?? examine(response)
  examined.set(response, streams)
  return streams
}

function examine(response: Response): MaybePromise<boolean> {
  if (response.status === 101 || response.body?.locked !== false || response.bodyUsed) return false
  if (response.headers.has('transfer-encoding')) return true
  const reader = readerOfCopy(response)
  return reader !== undefined && keepsReaderWaiting(reader)
}

async function keepsReaderWaiting(reader: ReadableStreamDefaultReader<Uint8Array>): Promise<boolean> {
  try {
    for (let bytes = 0, short = 0; bytes <= MOST_BYTES && short < 2; ) {
      const chunk = await Promise.race([reader.read(), aMoment()])
      if (!chunk || chunk.done) return !chunk
      if (chunk.value.byteLength >= PIECE_BYTES) bytes += chunk.value.byteLength
      else short++
    }
    return true
  } catch {
    return true
  } finally {
    reader.cancel().catch(nothing)
  }
}

/** As long as a body that is in memory may take to give its next piece. */
async function aMoment(): Promise<void> {
  if (ON_WORKERS) return sleep(systemClock, 1)
  for (let left = MICROTASKS_PER_READ; left > 0; left--) await undefined
}
