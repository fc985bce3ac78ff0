// Reading a plan looks nothing up and connects to nothing, so any host may be named here.

import { fileURLToPath } from 'node:url'
import { expect, test } from 'vitest'
import { FLAGS, HELP } from '../../src/ladder/command/help.js'
import { readPlan } from '../../src/ladder/command/plan.js'
import { parseTarget } from '../../src/ladder/command/target.js'

const LOCAL = 'http://localhost:3000/'
const plan = (...flags) => readPlan(['ladder', LOCAL, ...flags])
const folder = fileURLToPath(new URL('.', import.meta.url))

test.each([
  'localhost',
  'LOCALHOST:8080',
  '127.0.0.1',
  '127.8.9.1',
  '127.1',
  '[::1]:80',
  '[::ffff:127.0.0.1]',
])('%s is loopback', (host) => expect(parseTarget(`https://${host}/a`, false).pathname).toBe('/a'))

test.each([
  'example.invalid',
  'localhost.example.invalid',
  '127.0.0.1.example.invalid',
  'app.localhost',
  '192.0.2.1',
  '0.0.0.0',
  '[2001:db8::1]',
  '[::ffff:192.0.2.1]',
])('%s needs --allow-remote', (host) => {
  expect(() => readPlan(['ladder', `http://${host}/`])).toThrow('add --allow-remote')
  expect(readPlan(['ladder', `http://${host}/`, '--allow-remote']).url.href).toBe(
    new URL(`http://${host}`).href,
  )
})

test.each([
  [[], 'a command is missing'],
  [['climb'], 'no command "climb"'],
  [['ladder'], 'a URL is missing'],
  [['ladder', 'localhost:3000'], 'not an http or https URL'],
  [['ladder', 'http://'], 'not an http or https URL'],
  [['ladder', 'http://me:secret@localhost/'], /^the URL holds credentials(?!.*secret)/],
])('the words %j are refused', (args, message) => expect(() => readPlan(args)).toThrow(message))

test.each([
  [['more'], 'one word too many'],
  [['--budget'], /^Unknown option '--budget'$/],
  [['--json'], 'argument missing'],
  [['--budget-ms', '100ms'], '--budget-ms is "100ms"'],
  [['--step-ms', '0'], '--step-ms is 0'],
  [['--factor', '1'], 'above 1'],
  [['--start-rate', '9', '--max-rate', '8'], 'at most --max-rate'],
  [['--timeout-ms', '50'], 'at least --budget-ms'],
  [['-H', 'Bearer secret'], /"Name: value"$/],
  [['-H', 'a b: c'], /"Name: value"$/],
  [['-X', 'GET /'], 'method is "GET /"'],
  [['-d', 'a', '--body-file', 'b'], 'not both'],
  [['--body-file', `${folder}absent`], /cannot read .*absent: no such file or directory$/],
  [['--json', `${folder}absent/run.json`], /--json: cannot write .*: no such file or directory$/],
  [['--svg', folder], '--svg: cannot write'],
])('the flags %j are refused', (flags, message) => expect(() => plan(...flags)).toThrow(message))

test.each([
  [['localhost:3000/a?key=secret']],
  [['ladder', 'localhost:3000/a?key=secret']],
  [['ladder', 'me:secret@localhost:3000']],
  [['ladder', LOCAL, '-H', 'Authorization:', 'secret']],
  [['ladder', LOCAL, '-H', 'Basic secret:1']],
])('the error for %j repeats no key', (args) => expect(() => readPlan(args)).toThrow(/^(?!.*secret)/))

test('a body means POST, and JSON is labelled so unless a header says otherwise', () => {
  expect(plan('-d', '{}').request).toMatchObject({
    method: 'POST',
    headers: { 'content-type': 'application/json' },
  })
  expect(plan('-d', 'text').request.headers).not.toHaveProperty('content-type')
  expect(plan('-d', '{}', '-H', 'Content-Type: a/b').request.headers['content-type']).toBe('a/b')
})

test('a repeated header keeps every value', () => {
  expect(plan('-H', 'Cookie: a=1', '-H', 'cookie: b=2:3').request.headers.cookie).toBe('a=1; b=2:3')
})

test('defaults follow the flags that they depend on', () => {
  expect(plan('--max-rate', '20', '--budget-ms', '2000')).toMatchObject({
    startRate: 20,
    timeoutMs: 10_000,
    stepMs: 20_000,
  })
  expect(plan().stepMs).toBe(5000)
})

test('the help names every flag', () => {
  expect(readPlan(['--help'])).toBe('help')
  for (const flag of Object.keys(FLAGS)) expect(HELP).toMatch(new RegExp(`^ +(-\\w, )?--${flag}\\s`, 'm'))
})
