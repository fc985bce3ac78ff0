import fc from 'fast-check'
import { expect, test } from 'vitest'
import { ResponseReader } from '../../src/ladder/load/response-reader.js'

const OK = 'HTTP/1.1 200 OK\r\n'
const CHUNKED = `${OK}Transfer-Encoding: chunked\r\n\r\n`

function read(pieces, headOnly = false) {
  const reader = new ResponseReader()
  reader.expect(headOnly)
  return { reader, ends: pieces.map((piece) => reader.push(Buffer.from(piece, 'latin1'))) }
}

test.each([
  ['a length', `${OK}content-LENGTH:  6 \r\n\r\n\r\n\r\n\xff!`, 200, true],
  ['an empty body and no reason', 'HTTP/1.1 503\r\nContent-Length: 0\r\n\r\n', 503, true],
  [
    'a header that only ends like the length',
    `${OK}X-Content-Length: 9\r\nContent-Length: 1\r\n\r\na`,
    200,
    true,
  ],
  ['chunks', `${CHUNKED}5\r\n0\r\n\r\n\r\nA;x=1\r\n0123456789\r\n0\r\n\r\n`, 200, true],
  ['trailers', `${CHUNKED}1\r\na\r\n0\r\nDigest: x\r\n\r\n`, 200, true],
  [
    'chunks and a length',
    `${OK}Content-Length: 1\r\nTransfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n`,
    200,
    true,
  ],
  [
    'interim answers',
    `HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\n\r\n${OK}Content-Length: 0\r\n\r\n`,
    200,
    true,
  ],
  ['204', 'HTTP/1.1 204 No Content\r\n\r\n', 204, true],
  ['304 and a length', 'HTTP/1.1 304 Not Modified\r\nContent-Length: 50\r\n\r\n', 304, true],
  ['HEAD and a length', `${OK}Content-Length: 50\r\n\r\n`, 200, true],
  ['an upgrade', 'HTTP/1.1 101 Switching Protocols\r\n\r\n', 101, false],
  ['Connection: close', `${OK}Connection: Close\r\nContent-Length: 1\r\n\r\na`, 200, false],
  ['HTTP/1.0', 'HTTP/1.0 200 OK\r\nContent-Length: 1\r\n\r\na', 200, false],
  [
    'HTTP/1.0 kept alive',
    'HTTP/1.0 200 OK\r\nConnection: keep-alive\r\nContent-Length: 0\r\n\r\n',
    200,
    true,
  ],
])('a response with %s ends on its last byte, however it is split', (name, text, status, reusable) => {
  const cuts = fc.uniqueArray(fc.integer({ min: 1, max: text.length - 1 }))
  const everyByte = Array.from({ length: text.length - 1 }, (_, index) => index + 1)
  const property = fc.property(cuts, (at) => {
    const starts = [0, ...at.toSorted((a, b) => a - b)]
    const pieces = starts.map((start, index) => text.slice(start, starts[index + 1]))
    const { reader, ends } = read(pieces, name.startsWith('HEAD'))
    expect(ends.indexOf(true)).toBe(pieces.length - 1)
    expect(reader).toMatchObject({ status, reusable })
  })
  fc.assert(property, { seed: 1, examples: [[[]], [everyByte]] })
})

test('a body with no framing lasts until the connection closes', () => {
  const { reader, ends } = read([`${OK}\r\nsome`, 'more'])
  expect([...ends, reader.endsAtClose, reader.reusable]).toEqual([false, false, true, false])
})

test('bytes after the end spoil the connection', () => {
  expect(read([`${OK}Content-Length: 1\r\n\r\nab`]).reader.reusable).toBe(false)
})

test.each([
  ['another protocol', '-ERR unknown command\r\n'],
  ['a bad length', `${OK}Content-Length: -1\r\n\r\n`],
  ['a bad chunk size', `${CHUNKED}zz\r\n`],
  ['an endless head', OK + 'x'.repeat(300_000)],
])('%s is an error', (_, text) => {
  expect(() => read([text])).toThrow('not HTTP/1.1')
})
