import { serve } from '@hono/node-server'
import { memoryStore } from 'hono-spillway'
import { demoAccounts } from './accounts.js'
import { createApp } from './app.js'
import { echoModel } from './model.js'

const app = createApp({ accounts: demoAccounts, model: echoModel, store: memoryStore() })

serve({ fetch: app.fetch, hostname: '127.0.0.1', port: Number(process.env.PORT || 3000) }, ({ port }) => {
  console.log(`Listening on http://127.0.0.1:${port}`)
})
