// A Request can be sent once. This makes fresh copies, byte for byte, of one whose body was given whole.
// A stream is never buffered, because it may have no end. `Request.clone` is not used: it would buffer one.

import { FETCH_CALL } from './fetch-with.js'
import { referrerOf } from './http.js'

/** The Fetch standard forbids this mode to a body made from a stream, and to no other. */
function unlessStream(request: Request): Request | undefined {
  try {
    return new Request(request, { method: 'POST', mode: 'no-cors', signal: null })
  } catch {
    return undefined
  }
}

let enforcesMode: boolean | undefined

/** Whether this runtime keeps that rule. Node does. Workers, Bun and Deno do not, and have no other way to ask. */
function canTellStreams(): boolean {
  const init = { method: 'POST', duplex: 'half' }
  enforcesMode ??= !unlessStream(new Request('http://localhost/', { ...init, body: new ReadableStream() }))
  return enforcesMode
}

/** Reads a body that was given whole. A stream is left untouched. */
export async function wholeBody(
  request: Request,
  signal: AbortSignal | undefined,
): Promise<Blob | undefined> {
  const whole = canTellStreams() ? unlessStream(request) : FETCH_CALL.find(signal)?.replayable && request
  // Not `blob()`, whose type Bun guesses and then sends as a Content-Type.
  return whole ? new Blob([await whole.arrayBuffer()]) : undefined
}

/** A function that copies the request, or nothing if the request itself has to be sent, once. */
export async function copier<R extends Request>(
  request: R,
  signal: AbortSignal | undefined,
): Promise<(() => R) | undefined> {
  // Bun works out a form's Content-Type when the headers are first read, and cannot once the body has been.
  const headers = new Headers(request.headers)
  const body = await wholeBody(request, signal)
  return body && (() => new Request(request, { ...referrerOf(request), headers, body }) as R)
}
