// Reads a body and leaves it unread for its real reader.

import { systemClock } from '../../admission/core/clock.js'
import { peekBody } from '../../service/peek-body.js'

/** The whole body, or nothing if it is longer than `maxBytes` or has not ended within `maxMs`. */
export async function readBody(
  message: Request | Response,
  maxBytes: number,
  maxMs?: number,
): Promise<Uint8Array<ArrayBuffer> | undefined> {
  if (Number(message.headers.get('content-length')) > maxBytes) return undefined
  const { start, isWhole } = await peekBody(message, { maxBytes, maxMs, clock: systemClock })
  return isWhole ? new Uint8Array(await start.arrayBuffer()) : undefined
}
