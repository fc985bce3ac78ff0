// Finds the status and the end of each HTTP/1.1 response (RFC 9112, section 6.3), however the bytes are
// split. Bodies are skipped, and no buffer is kept after the call that was given it.

const LONGEST_HEAD_BYTES = 256 * 1024
const STATUS_LINE = /^HTTP\/1\.([01]) ([1-9]\d\d)[ \r]/
const LENGTH = /\r\ncontent-length:[ \t]*([^\r]*?)[ \t]*\r/i
const ENCODING = /\r\ntransfer-encoding:([^\r]*)/i
const CONNECTION = /\r\nconnection:([^\r]*)/i

type Part = 'head' | 'body' | 'chunk-size' | 'chunk' | 'trailers' | 'until-close' | 'done'

export class ResponseReader {
  status = 0
  /** Whether the connection may carry another request, once this response has ended. */
  reusable = true
  /** Whether any byte of the response has come. */
  begun = false
  #part: Part = 'done'
  #headOnly = false
  #skipBytes = 0
  #unfinished = ''
  #at = 0

  /** Gets ready for the next response. The answer to HEAD describes a body that it does not have. */
  expect(headOnly: boolean): void {
    this.#headOnly = headOnly
    this.#part = 'head'
    this.begun = false
  }

  /** Whether the connection's closing is the proper end of this response. */
  get endsAtClose(): boolean {
    return this.#part === 'until-close'
  }

  /** Returns whether the response has ended. Throws if the bytes are not HTTP/1.x. */
  push(bytes: Buffer): boolean {
    this.begun = true
    this.#at = 0
    while (this.#at < bytes.length && this.#part !== 'done') this.#part = this.#read(bytes)
    if (this.#at < bytes.length) this.reusable = false
    return this.#part === 'done'
  }

  #read(bytes: Buffer): Part {
    const part = this.#part
    if (part === 'until-close') {
      this.#at = bytes.length
      return part
    }
    if (part === 'body' || part === 'chunk') {
      const skipped = Math.min(this.#skipBytes, bytes.length - this.#at)
      this.#at += skipped
      this.#skipBytes -= skipped
      if (this.#skipBytes > 0) return part
      return part === 'body' ? 'done' : 'chunk-size'
    }
    const text = this.#textThrough(bytes, part === 'head' ? '\r\n\r\n' : '\r\n')
    if (text === undefined) {
      if (part === 'head' && !'HTTP/1.'.startsWith(this.#unfinished.slice(0, 7))) throw malformed()
      return part
    }
    if (part === 'head') return this.#afterHead(text)
    if (part === 'trailers') return text === '\r\n' ? 'done' : part
    const size = Number.parseInt(text, 16)
    if (!(size >= 0)) throw malformed()
    this.#skipBytes = size + '\r\n'.length
    return size === 0 ? 'trailers' : 'chunk'
  }

  /** The text up to and including `end`, or undefined if that has yet to come. */
  #textThrough(bytes: Buffer, end: string): string | undefined {
    const earlier = this.#unfinished
    const found = bytes.indexOf(end, this.#at, 'latin1')
    const text = earlier + bytes.toString('latin1', this.#at, found < 0 ? bytes.length : found + end.length)
    // `end` may straddle two reads, and then comes sooner than `found` says.
    const endsAt = text.indexOf(end)
    if (endsAt < 0) {
      if (text.length > LONGEST_HEAD_BYTES) throw malformed()
      this.#unfinished = text
      this.#at = bytes.length
      return undefined
    }
    this.#unfinished = ''
    this.#at += endsAt + end.length - earlier.length
    return text.slice(0, endsAt + end.length)
  }

  #afterHead(head: string): Part {
    const line = STATUS_LINE.exec(head)
    if (!line) throw malformed()
    const status = Number(line[2])
    if (status < 200 && status !== 101) return 'head'
    this.status = status
    const connection = CONNECTION.exec(head)?.[1] ?? ''
    const persistent = line[1] === '1' ? !/close/i.test(connection) : /keep-alive/i.test(connection)
    this.reusable = persistent && status !== 101
    if (this.#headOnly || status === 101 || status === 204 || status === 304) return 'done'

    const encoding = ENCODING.exec(head)?.[1]
    if (encoding !== undefined && /chunked\s*$/i.test(encoding)) return 'chunk-size'
    const length = encoding === undefined ? LENGTH.exec(head)?.[1] : undefined
    if (length === undefined) {
      this.reusable = false
      return 'until-close'
    }
    if (!/^\d+$/.test(length)) throw malformed()
    this.#skipBytes = Number(length)
    return this.#skipBytes === 0 ? 'done' : 'body'
  }
}

function malformed(): Error {
  return Object.assign(new Error('the answer is not HTTP/1.1'), { code: 'NOT_HTTP' })
}
