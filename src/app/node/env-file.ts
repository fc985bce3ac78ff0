// Reads a .env file as people and their editors write it. A line that cannot be read stops the start and is named
// by its number, never by its text, which may hold a secret.

import { readFileSync } from 'node:fs'

const SETTING = /^(?:(?:export|set)\s+|\$env:)?([a-z_][\w.-]*)\s*=(.*)$/i
const QUOTED = /^(?:"([^"]*)"|'([^']*)'|`([^`]*)`|[“‘]([^”’]*)[”’])\s*(?:#.*)?$/

/** The file's variables; none if there is no such file. */
export function readEnvFile(path: string): Record<string, string> {
  try {
    return parseEnvFile(readFileSync(path))
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException
    // A folder of this name is usually a Python environment.
    if (code === 'ENOENT' || code === 'EISDIR') return {}
    throw new Error(`${path}: ${message}`)
  }
}

export function parseEnvFile(bytes: Buffer): Record<string, string> {
  const variables: Record<string, string> = {}
  for (const [index, untrimmed] of decode(bytes)
    .split(/\r\n|\r|\n/)
    .entries()) {
    const line = untrimmed.trim()
    if (line === '' || line.startsWith('#')) continue
    if (line.includes('\0')) {
      throw new Error(
        `line ${index + 1} mixes text encodings, as PowerShell's >> does; save the file as UTF-8`,
      )
    }
    const [, name, value] = SETTING.exec(line) ?? []
    if (name === undefined || value === undefined) throw new Error(`line ${index + 1} is not NAME=value`)
    const quoted = QUOTED.exec(value.trim())
    if (!quoted && /^\s*["'`“‘]/.test(value)) {
      throw new Error(`line ${index + 1}: the quotes must enclose the whole value of ${name}, on one line`)
    }
    variables[name] = quoted ? quoted.slice(1).join('') : value.replace(/\s#.*/, '').trim()
  }
  return variables
}

/** Windows PowerShell writes UTF-16. Without a byte-order mark, the zero byte of the first letter gives it away. */
function decode(bytes: Buffer): string {
  const [first, second] = bytes
  const encoding =
    first === 0xfe || first === 0 ? 'utf-16be' : first === 0xff || second === 0 ? 'utf-16le' : 'utf-8'
  return new TextDecoder(encoding).decode(bytes)
}
