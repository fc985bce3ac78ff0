// The Postgres store beside the release and rate-limiter-flexible: one server on loopback that flushes each commit
// to disk, and a default `pg` pool of ten each.

import { RateLimiterPostgres } from 'rate-limiter-flexible'
import { postgresSchema } from '../../src/postgres.js'
import { startPostgres } from '../../test/support/postgres.js'
import { BUILDS, current, OPTIONS } from './builds.js'
import { METHOD, QUICK } from './rounds.js'
import { asItGrows, besidePeer, type Fill, LIMIT, WINDOW_S } from './workloads.js'

const server = await startPostgres({ fsync: 'on' })
const admin = server.connect()
let tables = 0
const newTable = (): string => `table_${tables++}`

async function compare(synchronousCommit: string): Promise<void> {
  const connect = () => server.connect({ options: `-c synchronous_commit=${synchronousCommit}` })
  const peer = await new Promise<RateLimiterPostgres>((resolve, reject) => {
    const options = { storeClient: connect(), tableName: newTable(), points: LIMIT, duration: WINDOW_S }
    const made: RateLimiterPostgres = new RateLimiterPostgres(options, (error) =>
      error ? reject(error) : resolve(made),
    )
  })
  const stores = BUILDS.map(({ postgresStore }) =>
    postgresStore(connect(), { ...OPTIONS, table: newTable() }),
  )
  console.log(`With synchronous_commit = ${synchronousCommit}:\n\n${await besidePeer(stores, peer)}\n`)
}

const fill: Fill = async (build, count, { value, expiresAtMs }) => {
  const table = newTable()
  await admin.query(postgresSchema({ table }))
  const tag = build === current ? `'v2:{api:' || encode(sha256(n::text::bytea), 'hex')` : `'v1:{api:' || n`
  const rows = `SELECT ${tag} || '}:fixed-window', $2, $3 FROM generate_series(0, $1 - 1) n`
  await admin.query(`INSERT INTO ${table} ${rows}`, [count, value, expiresAtMs])
  await admin.query(`VACUUM ANALYZE ${table}`)
  await admin.query('CHECKPOINT')
  return build.postgresStore(server.connect(), { ...OPTIONS, table })
}

try {
  const version = (await admin.query('SHOW server_version')).rows[0].server_version.split(' ')[0]
  console.log(`Postgres ${version}, ${METHOD}\n`)
  await compare('on')
  await compare('off')
  if (!QUICK) console.log(await asItGrows(fill))
} finally {
  await server.close()
}
