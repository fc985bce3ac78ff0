// Reads `retry-after-ms`, and `Retry-After` (RFC 9110, 10.2.3): seconds, or an HTTP date in any of its three forms.
// Anything else is no advice at all. `Date.parse` alone will not do, since it finds a date in "-1" and "soon 5".

const NUMBER = /^\d+(\.\d+)?$/
// Sunday, 06-Nov-94 08:49:37 GMT
const RFC_850 = /^(\w{3})\w{3,6}, (\d\d)-(\w{3})-(\d\d) /
// Sun Nov  6 08:49:37 1994
const ASCTIME = /^(\w{3}) (\w{3}) ([ \d]\d) (\S+) (\d{4})$/

export function parseHttpDate(text: string, wallMs: number): number | undefined {
  // A two-digit year is the latest with those digits that is at most 50 years away.
  const latest = new Date(wallMs).getUTCFullYear() + 50
  const usual = text
    .replace(
      RFC_850,
      (_, name, day, month, yy) => `${name}, ${day} ${month} ${latest - ((latest - yy) % 100)} `,
    )
    .replace(ASCTIME, '$1, $3 $2 $5 $4 GMT')
    .replace(',  ', ', 0')
  const atMs = Date.parse(usual)
  // Only a true date in the usual form is written back as it was read, its day's name aside.
  return !Number.isNaN(atMs) && new Date(atMs).toUTCString().slice(3) === usual.slice(3) ? atMs : undefined
}

/** How long the response asks its caller to wait, if it says. */
export function retryAfterMs(headers: Pick<Headers, 'get'>, wallMs: number): number | undefined {
  // The finer header wins, unless it is 0, which some gateways send beside a real wait.
  const exact = headers.get('retry-after-ms') ?? ''
  if (NUMBER.test(exact) && Number(exact) > 0) return Math.ceil(Number(exact))
  const text = headers.get('retry-after') ?? ''
  if (NUMBER.test(text)) return Math.ceil(Number(text) * 1000)
  const at = parseHttpDate(text, wallMs)
  if (at === undefined) return undefined
  // The date is by the server's clock, so measure from the server's own time where it gives one.
  return Math.max(0, at - (parseHttpDate(headers.get('date') ?? '', wallMs) ?? wallMs))
}
