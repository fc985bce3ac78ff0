// The SQLite store beside the release and rate-limiter-flexible: better-sqlite3, and a file in WAL mode each.

import Database from 'better-sqlite3'
import { RateLimiterSQLite } from 'rate-limiter-flexible'
import { sqliteFile } from '../../test/stores/sqlite/support.js'
import { BUILDS, current, OPTIONS } from './builds.js'
import { METHOD, QUICK } from './rounds.js'
import { asItGrows, besidePeer, type Fill, LIMIT, WINDOW_S } from './workloads.js'

const files: { close(): void }[] = []

function newDatabase(): Database.Database {
  const file = sqliteFile()
  files.push(file)
  return new Database(file.path)
}

const fill: Fill = async (build, count, { value, expiresAtMs }) => {
  const database = newDatabase()
  const store = build.sqliteStore(database, OPTIONS)
  const tagOf = (n: number) => (build === current ? `v2:{api:${build.hashKey(`${n}`)}}` : `v1:{api:${n}}`)
  const keys = Array.from({ length: count }, (_, n) => `${tagOf(n)}:fixed-window`)
  const insert = 'INSERT INTO spillway SELECT value, ?, ? FROM json_each(?) ORDER BY value'
  database.prepare(insert).run(value, expiresAtMs, JSON.stringify(keys))
  return store
}

try {
  const storeClient = newDatabase()
  const version = storeClient.prepare('SELECT sqlite_version()').pluck().get()
  console.log(`SQLite ${version}, ${METHOD}\n`)
  const peer = await new Promise<RateLimiterSQLite>((resolve, reject) => {
    const options = {
      storeClient,
      storeType: 'better-sqlite3',
      tableName: 'peer',
      points: LIMIT,
      duration: WINDOW_S,
    }
    const made: RateLimiterSQLite = new RateLimiterSQLite(options, (error) =>
      error ? reject(error) : resolve(made),
    )
  })
  const stores = BUILDS.map(({ sqliteStore }) => sqliteStore(newDatabase(), OPTIONS))
  console.log(`${await besidePeer(stores, peer)}\n`)
  if (!QUICK) console.log(await asItGrows(fill))
} finally {
  for (const file of files) file.close()
}
