// When a body has really ended: it was sent, it broke, its client left, or its client stopped reading.

import type { Context } from 'hono'
import { nothing, onAbort } from '../../admission/core/abort.js'
import type { Clock } from '../../admission/core/clock.js'
import type { Outcome } from '../../admission/core/gate.js'
import { type BodyWatch, watchBody } from '../../engine/watch-body.js'
import { stateOf } from '../request-state.js'
import { replaceResponse } from '../response.js'
import { type NodeBindings, nodeBindings, transportOf, upgradingSocket, whenClosed } from './node.js'
import { outliveCancellation } from './workers.js'

/**
 * Calls `over` when work that outlives its handler has ended, which may be at once. It may call more than once. If
 * it can, it keeps the client from seeing the end until what `over` returns has resolved.
 */
export type Outliving = (c: Context, over: Over) => void

type Over = (how: BodyEnd) => unknown

/**
 * - `dropped`: the client has left a stream that had begun, whose source may not have noticed yet.
 * - `suspect`: the stream ended cleanly, but as Hono's streaming helpers end one when they swallow a throw.
 * - `unsent`: the stream was cancelled before any of it was made, by its client or for a HEAD.
 */
export type BodyEnd = 'complete' | 'dropped' | 'broken' | 'suspect' | 'unsent'

export interface BodyTerms {
  clock: Clock
  stallMs: number
  isStream: boolean
  /** The body has not ended until the client has been sent its last byte. */
  toLastByte: boolean
}

/** Checks in each `stallMs`, so a stalled client is cut at most a quarter of it late. */
const CHECKS = 4
/** An HTTP/2 frame. */
const PIECE_BYTES = 16_384

function replaceBody(c: Context, body: ReadableStream<Uint8Array> | null): void {
  replaceResponse(c, new Response(body, c.res))
}

/** One large write counts as written at once, and only the handle's queue shows it leaving. */
function bytesSentOn({ incoming: { socket } }: NodeBindings): number {
  return (socket.bytesWritten ?? 0) - (socket._handle?.writeQueueSize ?? 0)
}

/** An HTTP/2 stream has no count of its own, so the body goes in small pieces, counted as the stream takes them. */
function countPieces(c: Context): () => number {
  let pieces = 0
  const source = c.res.body?.locked === false ? c.res.body.getReader() : undefined
  let rest: Uint8Array = new Uint8Array()
  async function pull(controller: ReadableStreamDefaultController): Promise<void> {
    const chunk = rest.length > 0 ? rest : (await source?.read())?.value
    if (chunk === undefined) return controller.close()
    const isLong = chunk.byteLength > PIECE_BYTES
    rest = isLong ? chunk.subarray(PIECE_BYTES) : new Uint8Array()
    pieces++
    controller.enqueue(isLong ? chunk.subarray(0, PIECE_BYTES) : chunk)
  }
  if (source)
    replaceBody(c, new ReadableStream({ pull, cancel: (why) => source.cancel(why) }, { highWaterMark: 0 }))
  return () => pieces
}

/** Cuts a client that has bytes waiting for it and takes none. Returns the function that stops watching. */
function cutIfStalled(c: Context, node: NodeBindings, { stallMs, clock }: BodyTerms): () => void {
  const transport = transportOf(node)
  if (stallMs === Infinity || transport.destroyed) return nothing
  const progress = node.outgoing?.stream ? countPieces(c) : () => bytesSentOn(node)
  let last = Number.NaN
  let stalledChecks = 0
  function check(): void {
    const sent = progress()
    stalledChecks = transport.writableLength && sent === last ? stalledChecks + 1 : 0
    last = sent
    if (stalledChecks === CHECKS) transport.destroy()
    else cancel = later()
  }
  const later = (): (() => void) => clock.after(stallMs / CHECKS, check, { background: true })
  let cancel = later()
  return () => cancel()
}

/** An answer that promised content and has none, or events of which the last is an error. */
function isSuspect({ status, headers }: Response, last: Uint8Array | undefined): boolean {
  if (!last) return status === 200 && !headers.has('content-length')
  if (!headers.get('content-type')?.startsWith('text/event-stream')) return false
  return last instanceof Uint8Array && /^event: error\r?\n/.test(new TextDecoder().decode(last))
}

export function whenBodyEnds(c: Context, over: Over, terms: BodyTerms): void {
  const { clock, stallMs, isStream, toLastByte } = terms
  const { res } = c
  const state = stateOf(c)
  // Hono discards the body of a HEAD response, and not every version cancels it.
  if (c.req.method === 'HEAD' || upgradingSocket(c)) {
    if (!isStream) return void over('complete')
    res.body?.cancel().catch(nothing)
    replaceBody(c, null)
    state.isDropped = true
    return void over('unsent')
  }

  /** How the body would have ended, if its client left now. One of no length need never be read, and Deno does not. */
  let how: BodyEnd = isStream && res.headers.get('content-length') !== '0' ? 'unsent' : 'complete'
  function began(): void {
    if (how === 'unsent') how = 'dropped'
  }
  function note(outcome: Outcome, last: Uint8Array | undefined): BodyEnd {
    if (outcome === 'failed') how = 'broken'
    if (outcome === 'ok' && isStream) how = isSuspect(res, last) ? 'suspect' : 'complete'
    return how
  }

  const node = nodeBindings(c)
  if (node?.outgoing) {
    const ended: BodyWatch['ended'] = (outcome, _, last) =>
      (note(outcome, last) === 'broken' || !toLastByte) && over(how)
    if (isStream && res.body) replaceBody(c, watchBody(res.body, { clock, stallMs: Infinity, began, ended }))
    const stopWatching = cutIfStalled(c, node, terms)
    // On Node 20 a pipelined response never closes if its connection dies first; only the socket does.
    return whenClosed([node.outgoing, transportOf(node)], () => {
      stopWatching()
      over(how)
    })
  }

  const { body } = res
  // It also aborts if a deadline answers in this body's place.
  const { signal } = state
  if (!body || body.locked || signal.aborted) return void over(how)
  const ending = new Promise((resolve) => {
    function ended(how: BodyEnd): unknown {
      const writing = over(how)
      resolve(writing)
      return writing
    }
    onAbort(signal, () => ended(how))
    const watched = watchBody(body, {
      clock,
      stallMs,
      began,
      ended: (outcome, _, last) => ended(note(outcome, last)),
    })
    replaceBody(c, watched)
    void state.whenCertain(() => {
      // Middleware on the way out may have answered in its place, and then nobody will read it.
      const isReplaced = !state.seal && c.res.status !== res.status && c.res.body !== watched
      if (isReplaced && !watched.locked) watched.cancel().catch(nothing)
    })
  })
  outliveCancellation(c, ending)
}
