// Reads a body, and leaves it unread for its real reader.

import { nothing } from '../admission/core/abort.js'
import type { Clock } from '../admission/core/clock.js'

type Bytes = Uint8Array<ArrayBuffer>

/** Some versions of Node cancel a body when its copy is collected, so the copy lives as long as the body. */
const copies = new WeakMap<ReadableStream, unknown>()

/** A reader of a copy of the body, if there is a body. Cancel it when you have read enough. */
export function readerOfCopy(message: Request | Response): ReadableStreamDefaultReader<Bytes> | undefined {
  const copy = message.clone()
  if (message.body) copies.set(message.body, copy)
  return copy.body?.getReader()
}

/** Reads until the body ends, has passed `maxBytes`, or has taken `maxMs`. Rejects if it breaks. */
export async function peekBody(
  message: Request | Response,
  { maxBytes, maxMs, clock }: { maxBytes: number; maxMs: number | undefined; clock: Clock },
): Promise<{ start: Blob; isWhole: boolean }> {
  const reader = readerOfCopy(message)
  const chunks: Bytes[] = []
  let bytes = 0
  let isWhole = true
  function stop(): void {
    isWhole = false
    reader?.cancel().catch(nothing)
  }
  const cancelTimer = maxMs ? clock.after(maxMs, stop) : nothing
  try {
    for (let read = await reader?.read(); read?.value; read = await reader?.read()) {
      chunks.push(read.value)
      bytes += read.value.byteLength
      if (bytes > maxBytes) stop()
    }
  } finally {
    cancelTimer()
  }
  return { start: new Blob(chunks), isWhole }
}
