// Replicas on one real store, with the test's time in place of the store's, and faults that a test can switch on.

import { createStore, memoryStore } from 'hono-spillway'
import { manualClock } from 'hono-spillway/testing'
import { eventually } from '../support/eventually.js'

export const PATIENT = { timeoutMs: 20_000, onFailure: 'closed' }

export const at = (iso) => Date.parse(`${iso}Z`)
export const times = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)))

let fleets = 0
export const newName = () => `gate-${++fleets}`

/**
 * `connections` are two stores on one database; without them both replicas use one memory store. While
 * `faults.down`, every call fails, as do those of the replica that `faults.cutOff` names.
 * `faults.lostReplies` writes go through and then fail. While `faults.lostWrites`, each is worked out and fails.
 */
export function fleetOn(connections, startMs, onFailure = undefined) {
  const clock = manualClock(startMs)
  const faults = { down: false, cutOff: -1, lostReplies: 0, lostWrites: false, calls: 0 }
  const name = newName()
  const memory = memoryStore({ clock })

  const onTestTime = (real, replica) => ({
    hasKeys: async () => false,
    async update(key, change) {
      faults.calls++
      if (faults.down || faults.cutOff === replica) throw new Error('the store is down')
      const { result: changed } = await real.update(
        { name, kind: 'text', key },
        (text) => {
          const result = change(text, clock.wall())
          return { result, value: faults.lostWrites ? undefined : result.value }
        },
        { onFailure: 'reject' },
      )
      if (changed.value && faults.lostWrites) throw new Error('the write was lost')
      if (changed.value && faults.lostReplies > 0) {
        faults.lostReplies--
        throw new Error('the reply was lost')
      }
      return changed.result
    },
  })
  const options = { clock, onFailure, timeoutMs: 1e9, onStatus: () => {} }
  const stores = connections?.map((real, i) => createStore(onTestTime(real, i), options)) ?? [memory, memory]

  return {
    clock,
    faults,
    /** The same gate on each replica. */
    gates: (make, given) => stores.map((store) => make({ name: 'gate', ...given, store })),
    goTo: (iso) => clock.advance(at(iso) - clock.wall()),
    /** Lets retries run until the matcher that follows holds. */
    retrying: (read) => eventually(() => clock.advance(500).then(read)),
  }
}
