// A body that says when it is over. Nothing is buffered: the source is read only when the reader asks.

import { nothing } from '../admission/core/abort.js'
import type { Clock } from '../admission/core/clock.js'
import type { Outcome } from '../admission/core/gate.js'

/** How long a reader may take nothing before its body is ended. It is nginx's `send_timeout`. */
export const DEFAULT_STALL_MS = 60_000

export interface BodyWatch {
  clock: Clock
  stallMs: number
  /** Breaks the body with `error()` when a read has waited `ms`. The reader's own slowness never counts. */
  idle?: { ms: number; error(): unknown }
  /** Told of the first chunk. */
  began?(): void
  /**
   * `ok` when all has been read, `failed` when the source broke, and `ignored` when the reader left or stalled. The
   * reader learns that the body is complete once what this returns has resolved.
   */
  ended(outcome: Outcome, reason: unknown, lastChunk: Uint8Array | undefined): unknown
}

export function watchBody(body: ReadableStream<Uint8Array>, watch: BodyWatch): ReadableStream<Uint8Array> {
  const { clock, stallMs, idle } = watch
  const reader = body.getReader()
  let cancelTimer = nothing
  let isOver = false
  let ending: unknown
  let last: Uint8Array | undefined

  function end(outcome: Outcome, reason?: unknown): unknown {
    cancelTimer()
    if (!isOver) ending = watch.ended(outcome, reason, last)
    isOver = true
    return ending
  }

  function cut(controller: ReadableStreamDefaultController, outcome: Outcome, reason: unknown): void {
    end(outcome, reason)
    controller.error(reason)
    reader.cancel(reason).catch(nothing)
  }

  function awaitSource(controller: ReadableStreamDefaultController): void {
    cancelTimer()
    if (idle && !isOver) cancelTimer = clock.after(idle.ms, () => cut(controller, 'failed', idle.error()))
  }

  function awaitReader(controller: ReadableStreamDefaultController): void {
    cancelTimer()
    if (isOver || stallMs === Infinity) return
    const stalled = (): void =>
      cut(controller, 'ignored', new DOMException(`Nothing read the body for ${stallMs} ms`, 'AbortError'))
    cancelTimer = clock.after(stallMs, stalled, { background: true })
  }

  return new ReadableStream(
    {
      start(controller) {
        // A source that breaks is passed on at once, so that whoever watches this body need not read it to know.
        // A source is closed just before the read of its last chunk resolves.
        reader.closed.then(
          () => queueMicrotask(() => end('ok')),
          (error: unknown) => cut(controller, 'failed', error),
        )
        awaitReader(controller)
      },
      async pull(controller) {
        awaitSource(controller)
        const chunk = await reader.read()
        if (chunk.done) return Promise.resolve(end('ok')).then(() => controller.close())
        if (!last) watch.began?.()
        last = chunk.value
        controller.enqueue(chunk.value)
        awaitReader(controller)
      },
      cancel(reason) {
        end('ignored', reason)
        return reader.cancel(reason)
      },
    },
    { highWaterMark: 0 },
  )
}
