/** The guest's session. The server may forget it, so a call that needs one starts another and goes again. */

import { call } from './api.js'

/** Storage can be switched off, and then the pages merely forget. */
function remembered(key: string) {
  return {
    get(): string {
      try {
        return sessionStorage.getItem(key) ?? ''
      } catch {
        return ''
      }
    },
    set(value: string): void {
      try {
        sessionStorage.setItem(key, value)
      } catch {}
    },
  }
}

export const playerName = remembered('name')
/** The table this tab sits at, so that a reload goes straight back to it. */
export const currentTable = remembered('table')

export const startSession = (name = playerName.get()) =>
  call('POST /api/session', { body: name ? { name } : {} })

export const callAsGuest: typeof call = async (route, request) => {
  const outcome = await call(route, request)
  if (outcome.ok || outcome.code !== 'no_session') return outcome
  const session = await startSession()
  return session.ok ? call(route, request) : session
}
