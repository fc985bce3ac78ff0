// Finds or creates the store's table, and checks that it can be used. Each error names the cause and the fix.
//
// The table is named with its schema from then on, so an app that sets `search_path` for each tenant cannot move it.

import { checkFormat, FORMAT, type Table } from '../sql-table.js'
import { TIME_SQL } from './statements.js'

export type Run = (statements: string[]) => Promise<unknown[][]>

const INSUFFICIENT_PRIVILEGE = '42501'
const UNDEFINED_COLUMN = '42703'

const formatRowSql = (id: string): string =>
  `INSERT INTO ${id} (key, value) VALUES ('format', '${FORMAT}') ON CONFLICT DO NOTHING`

export function createSql({ id, index }: Table): string {
  return `CREATE TABLE IF NOT EXISTS ${id} (
  key text COLLATE "C" PRIMARY KEY,
  value text NOT NULL,
  expires_at_ms bigint
) WITH (fillfactor = 80);
CREATE INDEX IF NOT EXISTS ${index} ON ${id} (expires_at_ms);
${formatRowSql(id)};
`
}

const grantSql = (id: string): string => `GRANT SELECT, INSERT, UPDATE, DELETE ON ${id} TO your_role;`

/**
 * Takes back what default privileges gave to other roles, such as one that serves the web. Of processes that get
 * here together, all but one fail on the name, and leave the table as it is.
 */
function createOnceSql(table: Table): string {
  return `DO $$ DECLARE grantee text; BEGIN
${createSql(table).replaceAll(' IF NOT EXISTS', '')}
FOR grantee IN SELECT DISTINCT CASE acl.grantee WHEN 0 THEN 'PUBLIC' ELSE acl.grantee::regrole::text END
  FROM pg_class, aclexplode(relacl) acl WHERE oid = '${table.id}'::regclass AND acl.grantee <> relowner
LOOP EXECUTE 'REVOKE ALL ON ${table.id} FROM ' || grantee; END LOOP;
EXCEPTION WHEN duplicate_table OR duplicate_object OR unique_violation THEN NULL; END $$`
}

/** Answers with the schema that holds the table by this connection's path, by its default path, and for a new one. */
function findSql(id: string): string[] {
  const schema = `SELECT (SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = to_regclass('${id}'))`
  const now = 'clock_timestamp()'
  return [
    `${schema}, ${now}`,
    'SET LOCAL search_path TO DEFAULT',
    `${schema}, quote_ident(current_schema()), ${now}`,
  ]
}

/** Fails unless the connection may write, and the role may do all that the store does. */
function checkSql(id: string): string[] {
  return [
    `UPDATE ${id} SET expires_at_ms = NULL WHERE false`,
    `DELETE FROM ${id} WHERE false`,
    formatRowSql(id),
    `SELECT key, value FROM ${id} WHERE key = 'format' UNION ALL ${TIME_SQL}`,
  ]
}

/** Resolves to the table's full name, quoted for SQL. `runTimed` is for statements that end with the time. */
export async function setUp(
  table: Table,
  createTable: boolean,
  lockMs: number,
  run: Run,
  runTimed: Run,
): Promise<string> {
  const [byPath, byDefault] = await run(findSql(table.id))
  const holder = byPath?.[0] ?? byDefault?.[0]
  const schema = holder ?? byDefault?.[1]
  const id = table.name.includes('.') || !schema ? table.id : `${schema}.${table.id}`
  const missing = (why: string): Error =>
    new Error(
      `table ${table.name} does not exist and ${why}. Run this SQL:\n${createSql(table)}${grantSql(table.id)}`,
    )

  if (!holder && !createTable) throw missing('createTable is false')
  // Each probe of an outage comes here, and must not keep a connection waiting for a locked table.
  const first = holder ? `SET LOCAL lock_timeout = ${Math.ceil(lockMs)}` : createOnceSql({ ...table, id })
  const [format] = await runTimed([first, ...checkSql(id)]).catch((error) => {
    if (error.code === UNDEFINED_COLUMN)
      throw new Error(`table ${table.name} is another program's, or of a newer format: ${error.message}`)
    if (error.code !== INSUFFICIENT_PRIVILEGE) throw error
    if (!holder) throw missing('the role may not create it')
    throw new Error(`the role may not use table ${table.name}. Run this SQL:\n${grantSql(id)}`)
  })
  checkFormat(table, format?.[1])
  return id
}
