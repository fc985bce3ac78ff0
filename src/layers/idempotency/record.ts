// What is stored for one idempotency key, and what a request makes of it.
//
// A record is born in progress, under a short lease, and gets its outcome once. It outlives a lease that has lapsed: a
// request whose process died may have taken effect, so its key must not look new.

import type { Write } from '../../admission/stores/driver.js'

export const RECORD_KIND = 'spillway.idempotency'

export interface SavedAnswer {
  readonly status: number
  readonly headers: [name: string, value: string][]
  /** In base64. */
  readonly body: string
}

export type Outcome =
  | { readonly state: 'answered'; readonly answer: SavedAnswer }
  | { readonly state: 'not_replayable'; readonly status: number }
  | { readonly state: 'unknown' }

type Progress = { readonly state: 'in_progress'; readonly leaseEndsAtMs: number } | Outcome

export type KeyRecord = Progress & {
  readonly version: 1
  readonly fingerprint: string
  /** The one run that may change the record. */
  readonly owner: string
}

export interface Run {
  readonly owner: string
  readonly fingerprint: string
  readonly leaseMs: number
  readonly ttlMs: number
}

/** What a request finds under its key. */
export type Found =
  Outcome | { readonly state: 'claimed' } | { readonly state: 'mismatch' | 'in_progress' | 'lapsed' }

export function read(record: KeyRecord | undefined, run: Run, nowMs: number): Found {
  if (!record || record.owner === run.owner) return { state: 'claimed' }
  if (record.version !== 1) return { state: 'unknown' }
  if (record.fingerprint !== run.fingerprint) return { state: 'mismatch' }
  if (record.state !== 'in_progress') return record
  return { state: nowMs < record.leaseEndsAtMs ? 'in_progress' : 'lapsed' }
}

export function isUnknown({ state }: Found): boolean {
  return state === 'lapsed' || state === 'unknown'
}

/** The run's record: with its outcome, or while it has none, under a new lease. */
export function write(run: Run, outcome: Outcome | undefined, nowMs: number): Write<KeyRecord> {
  const { owner, fingerprint, leaseMs, ttlMs } = run
  const progress = outcome ?? { state: 'in_progress', leaseEndsAtMs: nowMs + leaseMs }
  const value: KeyRecord = { version: 1, fingerprint, owner, ...progress }
  return { value, expiresAtMs: nowMs + (outcome ? 0 : leaseMs) + ttlMs }
}
