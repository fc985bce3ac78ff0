// Starts the fleet's programs on free loopback ports.

import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { type AddressInfo, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { fileURLToPath } from 'node:url'

const running: ChildProcess[] = []
const scratch = mkdtempSync(join(tmpdir(), 'spillway-fleet-'))

export function stopAll(): void {
  for (const child of running) child.kill()
  rmSync(scratch, { recursive: true, force: true })
}

/** Resolves when the program prints something that matches `ready`. */
function start(program: string, args: string[], ready: RegExp, env = {}): Promise<RegExpExecArray> {
  const PATH = [process.env.PATH, '/usr/sbin'].join(delimiter)
  const child = spawn(program, args, { env: { ...process.env, PATH, ...env } })
  running.push(child)
  return new Promise((resolve, reject) => {
    let output = ''
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (chunk) => {
        output += chunk
        const match = ready.exec(output)
        if (match) resolve(match)
      })
    }
    child.once('error', ({ message }) =>
      reject(new Error(`Could not start ${program} (${message}). Is it installed?`)),
    )
    child.once('close', () => reject(new Error(`${program} ended before it was ready:\n${output}`)))
  })
}

async function unusedPort(): Promise<number> {
  const listener = createServer().listen(0, '127.0.0.1')
  await once(listener, 'listening')
  const { port } = listener.address() as AddressInfo
  await once(listener.close(), 'close')
  return port
}

export async function startRedis(): Promise<string> {
  const port = await unusedPort()
  const args = ['--bind', '127.0.0.1', '--port', `${port}`, '--save', '', '--dir', scratch]
  await start('redis-server', args, /Ready to accept connections/)
  return `redis://127.0.0.1:${port}`
}

export async function startReplica(redisUrl = ''): Promise<number> {
  const args = ['--import', 'tsx', fileURLToPath(new URL('replica.ts', import.meta.url))]
  const [, port] = await start(process.execPath, args, /listening on (\d+)\n/, { REDIS_URL: redisUrl })
  return Number(port)
}

/** Round robin over the replicas. */
export async function startNginx(replicaPorts: number[]): Promise<string> {
  const port = await unusedPort()
  const config = join(scratch, `${port}.conf`)
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (kind) => `${kind}_temp_path ${scratch};`,
  )
  writeFileSync(
    config,
    `daemon off; pid ${scratch}/${port}.pid; error_log stderr notice; events {}
    http {
      access_log off; ${temporary.join(' ')}
      upstream replicas { ${replicaPorts.map((replica) => `server 127.0.0.1:${replica};`).join(' ')} }
      server {
        listen 127.0.0.1:${port};
        location / {
          proxy_pass http://replicas;
          proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
        }
      }
    }`,
  )
  await start('nginx', ['-e', 'stderr', '-p', scratch, '-c', config], /start worker process/)
  return `http://127.0.0.1:${port}`
}
