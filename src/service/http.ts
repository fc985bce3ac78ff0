// What the layers know of HTTP. It applies whenever an input is a Request or an output is a Response.
// Both are told by shape: @hono/node-server replaces the global classes, and what `fetch` returns is then
// no `instanceof Response`.

const SAFE_METHODS = ['GET', 'HEAD', 'OPTIONS']
const IDEMPOTENT_METHODS = ['PUT', 'DELETE', 'QUERY']

function isMessage(value: unknown): value is object {
  return typeof value === 'object' && value !== null && 'bodyUsed' in value && 'headers' in value
}

export function isRequest(value: unknown): value is Request {
  return isMessage(value) && 'method' in value
}

export function isResponse(value: unknown): value is Response {
  return isMessage(value) && 'status' in value
}

/** Empty for an input that is no Request. */
export function originOf(input: unknown): string {
  return isRequest(input) ? new URL(input.url).origin : ''
}

export function hasBody(input: unknown): input is Request & { body: ReadableStream } {
  return isRequest(input) && input.body !== null
}

/** Whether the request changes nothing, so that two copies may run at once. */
export function isSafe(request: Request): boolean {
  return SAFE_METHODS.includes(request.method)
}

/** Whether sending the request again has the same effect as sending it once. */
export function isIdempotent(request: Request): boolean {
  const { method, headers } = request
  return isSafe(request) || IDEMPOTENT_METHODS.includes(method) || Boolean(headers.get('idempotency-key'))
}

/**
 * A 429 says that the server did nothing, unless a redirect led to it: the request that was answered with the
 * redirect may have taken effect, as after any other failure.
 */
export function isSafeToRepeat(input: unknown, response?: Response): boolean {
  return !isRequest(input) || isIdempotent(input) || (response?.status === 429 && !response.redirected)
}

/** Whether this is a response that another try may better. 501 and 505 say that none will. */
export function isTransient(output: unknown): boolean {
  if (!isResponse(output)) return false
  const { status } = output
  return status === 408 || status === 429 || (status >= 500 && status !== 501 && status !== 505)
}

/** Copying a Request with any options at all resets these two, unless they are given again. */
export function referrerOf(input: RequestInfo | URL): RequestInit {
  return isRequest(input) ? { referrer: input.referrer, referrerPolicy: input.referrerPolicy } : {}
}

/** Frees the connection behind a response that nobody will read. */
export function discard(output: unknown): void {
  // Cancelling fails when the body is already broken or being read, and then there is nothing to free.
  if (isResponse(output)) output.body?.cancel?.().catch(() => {})
}

/** Whether this is a response with a body that nobody has begun to read. */
export function hasUnreadBody(output: unknown): output is Response & { body: ReadableStream<Uint8Array> } {
  return isResponse(output) && output.body?.locked === false
}

/** The same response around another body. `retry` relies on `redirected`, which the constructor cannot set. */
export function withBody<R extends Response>(response: R, body: ReadableStream<Uint8Array> | null): R {
  const { status, statusText, headers, url, redirected, type } = response
  // `fetch` passes on any three digits, but the constructor stops at 599.
  const copy = new Response(body, { status: Math.min(status, 599), statusText, headers })
  for (const [name, value] of Object.entries({ status, url, redirected, type })) {
    Object.defineProperty(copy, name, { value, configurable: true })
  }
  return copy as R
}
