// Stands in for your database: who holds which API key, on which plan, with which password.

import { timingSafeEqual } from 'hono/utils/buffer'

export type Plan = 'free' | 'pro'

export interface Caller {
  /** The key's id, never the secret, since it ends up in the limits' store. */
  keyId: string
  account: string
  plan: Plan
}

export interface Accounts {
  findKey(secret: string): Promise<Caller | undefined>
  checkPassword(email: string, password: string): Promise<boolean>
}

const KEYS = new Map<string, Caller>([
  ['free-key', { keyId: 'key_1', account: 'hobby', plan: 'free' }],
  ['pro-key', { keyId: 'key_2', account: 'acme', plan: 'pro' }],
  ['second-pro-key', { keyId: 'key_3', account: 'acme', plan: 'pro' }],
])

export const demoAccounts: Accounts = {
  findKey: async (secret) => KEYS.get(secret),
  checkPassword: async (email, password) =>
    (await timingSafeEqual(password, 'open-sesame')) && email === 'demo@example.com',
}
