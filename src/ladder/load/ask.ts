// One request on a connection of its own, through the same client as the load, so both meet the same server.

import { setTimeout as sleep } from 'node:timers/promises'
import { Client } from './client.js'
import { dialer, type TlsOptions } from './dial.js'
import type { Outcome } from './outcomes.js'
import { prepareRequest, type RequestClass } from './request.js'

export interface Answer {
  outcome: Outcome
  latencyMs: number
  cause?: NodeJS.ErrnoException
}

/** Rejects only when `signal` aborts. */
export async function ask(
  url: URL,
  request: RequestClass,
  { timeoutMs, tls, signal }: { timeoutMs: number; tls?: TlsOptions; signal?: AbortSignal },
): Promise<Answer> {
  let answer: Answer | undefined
  const client = new Client({
    dial: dialer(url, tls),
    timeoutMs,
    keepAlive: false,
    maxConnections: 1,
    onEnd: (_, outcome, latencyMs, cause) => (answer = { outcome, latencyMs, cause }),
  })
  try {
    signal?.throwIfAborted()
    client.send(prepareRequest(url, request, false), performance.now())
    while (!answer) {
      await sleep(5, undefined, { signal })
      client.expire(performance.now())
    }
    return answer
  } finally {
    client.close()
  }
}
