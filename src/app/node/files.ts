// Serves the built public folder from memory. No request reaches the disk, so no path can lead out of the folder.

import { readdirSync, readFileSync, statSync } from 'node:fs'
import { join, sep } from 'node:path'
import { getMimeType } from 'hono/utils/mime'
import type { Host } from '../server/host.js'

export function publicFiles(folder: string): Host['file'] {
  const names = readdirSync(folder, { recursive: true, encoding: 'utf8' })
  const files = new Map(
    names
      .filter((name) => statSync(join(folder, name)).isFile())
      .map((name) => [`/${name.replaceAll(sep, '/')}`, new Uint8Array(readFileSync(join(folder, name)))]),
  )
  return (path) => {
    const bytes = files.get(path)
    return (
      bytes &&
      new Response(bytes, { headers: { 'Content-Type': getMimeType(path) ?? 'application/octet-stream' } })
    )
  }
}
