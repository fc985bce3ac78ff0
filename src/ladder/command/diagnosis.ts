// Why a URL cannot be measured, with the likely fix.

import { STATUS_CODES } from 'node:http'

const CREDENTIALS = 'Send credentials with --header "Authorization: ...".'
const ADVICE: Record<number, string> = {
  401: CREDENTIALS,
  403: CREDENTIALS,
  404: 'Check the path and --method.',
  405: 'Check --method.',
  429: "A rate limit would be measured instead of the server's capacity; lift it for this run.",
}

export function explainStatus(status: number): string {
  const advice =
    ADVICE[status] ??
    (status >= 500
      ? 'The server is failing before any load.'
      : status >= 400
        ? 'Check --method, --header and --body.'
        : 'Redirects are not followed, so give the final URL.')
  const name = `${status} ${STATUS_CODES[status] ?? ''}`.trim()
  return `the URL answers ${name}, and only 2xx counts as success. ${advice}`
}

export function explainConnection(url: URL, cause?: NodeJS.ErrnoException): string {
  const code = cause?.code ?? ''
  if (code === 'ECONNREFUSED') return `nothing is listening at ${url.origin}. Is the server running?`
  if (code === 'ENOTFOUND' || code === 'EAI_AGAIN') return `the name ${url.hostname} cannot be resolved`
  if (code === 'EMFILE') return 'this process may open no more sockets; raise `ulimit -n`'
  if (/CERT|SIGNATURE/.test(code)) {
    return `the certificate of ${url.host} is not trusted (${code}). Set NODE_EXTRA_CA_CERTS, or add --insecure.`
  }
  if (/^ERR_SSL|^EPROTO$/.test(code))
    return `no TLS connection to ${url.host} (${code}). Should the URL be http?`
  if (code === 'NOT_HTTP') return `${url.host} does not answer in HTTP/1.1`
  if (cause && code !== 'ECONNRESET') return `cannot reach ${url.host}: ${cause.message || code}`
  const hint = url.protocol === 'http:' ? '. Should the URL be https?' : ''
  return `${url.host} closed the connection without a whole answer${hint}`
}
