// Stands in for createGate in the "wrapped" project, so that the layer tests run again with every gate, ticket
// and permit behind a plain copy that has the published members and nothing else.

import { createGate as createBareGate } from '../../src/admission/core/create-gate.ts'

const TICKET = [
  'key',
  'cost',
  'priority',
  'route',
  'signal',
  'dryRun',
  'override',
  'batch',
  'reserve',
  'hold',
  'origin',
]
const PERMIT = [
  'ok',
  'budget',
  'release',
  'settle',
  'horizonMs',
  'detach',
  'handOver',
  'spend',
  'waive',
  'reserved',
  Symbol.dispose,
]

function forwarding(source, names) {
  const copy = {}
  for (const name of names.filter((name) => source[name] !== undefined)) {
    if (typeof source[name] === 'function') copy[name] = (...args) => source[name](...args)
    else Object.defineProperty(copy, name, { enumerable: true, get: () => source[name] })
  }
  return copy
}

const wrapTicket = (ticket) => (typeof ticket === 'object' ? forwarding(ticket, TICKET) : ticket)
const wrapEntry = (entry) => (entry.ok ? forwarding(entry, PERMIT) : { ...entry })

export function createGate(...args) {
  const gate = createBareGate(...args)
  return {
    ...gate,
    check: gate.check && ((ticket) => gate.check(wrapTicket(ticket))),
    enter(ticket) {
      const entry = gate.enter(wrapTicket(ticket))
      return entry.then ? entry.then(wrapEntry) : wrapEntry(entry)
    },
  }
}
