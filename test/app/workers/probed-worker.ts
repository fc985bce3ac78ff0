// The demo's Worker, with a way to look inside a table's object and to make it fail.

import { env } from 'cloudflare:workers'
import app, { TableObject as RealTable } from '../../../src/app/workers/main.js'

export { LobbyObject, SpillwayObject } from '../../../src/app/workers/main.js'

let failing = false

export class TableObject extends RealTable {
  incarnation = crypto.randomUUID()

  open(...args) {
    if (failing) throw new Error('the table is away')
    return super.open(...args)
  }

  fetch(request) {
    if (failing) throw new Error('the table is away')
    return super.fetch(request)
  }

  async look() {
    const { storage } = this.ctx
    const stored = Object.fromEntries(storage.kv.list())
    return { incarnation: this.incarnation, stored, alarm: await storage.getAlarm() }
  }

  /** Ends this object as a deploy would, with a record that another release wrote. */
  age() {
    const { storage } = this.ctx
    return this.ctx.blockConcurrencyWhile(async () => {
      storage.kv.put('table', { ...storage.kv.get('table'), version: 0 })
      await storage.sync()
      this.ctx.abort('aged')
    })
  }
}

export default {
  async fetch(request, ...rest) {
    const [, probe, action, id] = new URL(request.url).pathname.split('/')
    if (probe !== 'probe') return app.fetch(request, ...rest)
    if (action !== 'failing') return Response.json((await env.TABLES.getByName(id)[action]()) ?? null)
    failing = id === 'true'
    return Response.json(failing)
  },
}
