// Meters a WebSocket's messages. Those admitted are delivered in order, and all before `onClose`. A handler
// that throws or rejects is reported, and never becomes an unhandled rejection.

import type { WSContext, WSEvents } from 'hono/ws'
import { nothing } from '../admission/core/abort.js'
import { callHook } from '../admission/core/call-hook.js'
import type { Gate, MaybePromise, Refusal } from '../admission/core/gate.js'
import { isPromise } from '../admission/core/maybe-promise.js'
import { checker } from '../admission/core/options.js'
import { refusal } from '../admission/core/refusal.js'
import { checkGate, costOf } from '../admission/core/ticket.js'
import { FAULT } from '../engine/outcome.js'
import { type Acquisition, end } from '../engine/permits.js'
import { run } from '../engine/runner.js'
import { checkHonoured, checkTerms, honours } from '../engine/terms.js'

type Message = Parameters<NonNullable<WSEvents['onMessage']>>[0]

export interface LimitMessagesOptions<T = unknown> {
  /** Whose budget pays. By default each socket has its own. */
  key?: string | undefined
  /** 1 by default. */
  cost?: number | ((message: Message) => number) | undefined
  /** Count and report refusals, but deliver every message. */
  dryRun?: boolean | undefined
  /** Called for each message that is dropped. Without it the socket is closed, with 1008 or 1013. */
  onRefusal?: ((ws: WSContext<T>, refusal: Refusal & { readonly dryRun?: true }) => unknown) | undefined
}

/** The most messages of one socket that may be waiting for a gate that is slow to answer. */
const MOST_WAITING = 256
const POLICY_VIOLATION = 1008
const TRY_AGAIN_LATER = 1013

class Inbox {
  readonly key = crypto.randomUUID()
  /** Handlers that have not finished. */
  readonly running = new Set<PromiseLike<unknown>>()
  closing = false
  waiting = 0
  #last: Promise<void> = Promise.resolve()

  keep(handling: PromiseLike<unknown>): void {
    const forget = (): void => void this.running.delete(running)
    const running: PromiseLike<unknown> = handling.then(forget, forget)
    this.running.add(running)
  }

  /** Runs the step now, or after those before it. */
  inOrder(step: () => MaybePromise<void>): void {
    try {
      const done = this.waiting > 0 ? this.#last.then(step) : step()
      if (!isPromise(done)) return
      this.waiting++
      this.#last = done.catch(console.error).then(() => void this.waiting--)
    } catch (error) {
      console.error(error)
    }
  }
}

/**
 * Wraps a socket's events so that each message must pass the gate.
 *
 * @example
 * const messages = rate({ name: 'messages', limit: 10, windowMs: 1000 })
 * app.get('/socket', upgradeWebSocket(() => limitMessages(messages, { onMessage })))
 */
export function limitMessages<T = unknown>(
  gate: Gate,
  events: WSEvents<T>,
  options: LimitMessagesOptions<T> = {},
): WSEvents<T> {
  const check = checker('limitMessages')
  checkGate(check, gate)
  if (typeof events !== 'object' || events === null)
    check.fail('events', events, 'an object such as { onMessage }')
  check.known(options, ['key', 'cost', 'dryRun', 'onRefusal'])
  const { key, cost, dryRun = false } = options
  if (key !== undefined && typeof key !== 'string') check.fail('key', key, 'a string')
  checkTerms(check, { cost })
  checkHonoured(check, [gate], { cost })
  if (key && !honours(gate, 'key'))
    check.fail('key', key, `left out, since "${gate.name}" does not count by key`)
  if (gate.needsFailed) check.fail('gate', gate, 'no lockout, since a message has no result to judge')
  check.oneOf('dryRun', dryRun, [true, false])
  const onRefusal = check.callback('onRefusal', options.onRefusal)
  // One events object may serve many sockets, and some runtimes make a new context for each message.
  const inboxes = new WeakMap<object, Inbox>()

  function inboxOf(ws: WSContext<T>): Inbox {
    const socket = (ws.raw as object | undefined) ?? ws
    const inbox = inboxes.get(socket) ?? new Inbox()
    inboxes.set(socket, inbox)
    return inbox
  }

  /** Returns once the handler has started, so that the next message need not wait for it to finish. */
  function pass(inbox: Inbox, message: Message, ws: WSContext<T>, held: Acquisition): MaybePromise<void> {
    let decided = nothing
    let isDecided = false
    const passing = run<unknown, void>({
      acquisitions: [held],
      dryRun,
      whyUnwanted: () => undefined,
      refuse([refused]) {
        isDecided = true
        drop(inbox, ws, refused)
      },
      wouldRefuse: (refused) => report(ws, Object.assign(refused, { dryRun: true })),
      giveUp: (fault) => console.error(fault?.error),
      work() {
        isDecided = true
        decided()
        const handling = events.onMessage?.(message, ws)
        if (isPromise(handling)) inbox.keep(handling)
        return handling
      },
      finish(result) {
        if (result.threw) console.error(result.error)
        end([held], result.threw ? FAULT : { kind: 'served', answer: 'success' })
      },
    })
    void passing.catch(console.error)
    if (isDecided) return
    return new Promise((resolve) => {
      decided = resolve
      passing.then(resolve, resolve)
    })
  }

  function report(ws: WSContext<T>, refused: Refusal): void {
    callHook((event) => onRefusal?.(ws, event), refused)
  }

  function drop(inbox: Inbox, ws: WSContext<T>, refused: Refusal): void {
    if (onRefusal) return report(ws, refused)
    inbox.closing = true
    const code =
      refused.budget || refused.reason === 'too_many_concurrent' ? POLICY_VIOLATION : TRY_AGAIN_LATER
    // The messages that were admitted get their answers first.
    Promise.all(inbox.running)
      .then(() => ws.close(code, refused.reason))
      .catch(console.error)
  }

  return {
    ...events,
    onMessage(message, ws) {
      const inbox = inboxOf(ws)
      if (inbox.closing) return
      if (inbox.waiting >= MOST_WAITING) {
        const entry = refusal(gate.name, { reason: 'server_busy' })
        return void pass(inbox, message, ws, { gate, ticket: undefined, entry })
      }
      inbox.inOrder(() => {
        if (inbox.closing) return
        const units = typeof cost === 'function' ? costOf(gate.name, cost(message) ?? null) : cost
        const whose = key ?? (gate.perKey === false ? undefined : inbox.key)
        const ticket = { key: whose, cost: units, hold: cost === undefined ? undefined : true, dryRun }
        return pass(inbox, message, ws, { gate, ticket, entry: undefined })
      })
    },
    onClose(event, ws) {
      inboxOf(ws).inOrder(() => events.onClose?.(event, ws))
    },
  }
}
