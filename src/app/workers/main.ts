// The poker server on Cloudflare Workers.

export { SpillwayObject } from 'hono-spillway/workers'
export { app as default } from './host.js'
export { LobbyObject } from './lobby-object.js'
export { TableObject } from './table-object.js'
