// The call that a driver is given when it is not the caller's own.

import type { Place, StoreCall } from './driver.js'

type Members = readonly { readonly call: StoreCall }[]

/** One call for several. It is due when the first of those that still wait is, and lasts while any waits. */
export class JointCall implements StoreCall {
  readonly name: string
  readonly key: string | undefined
  readonly probing: boolean
  readonly #members: Members

  constructor(members: Members, place?: Place) {
    this.#members = members
    const first = this.#soonest
    this.name = (place ?? first).name
    this.key = (place ?? first).key
    this.probing = first.probing
  }

  get deadline(): number {
    return this.#soonest.deadline
  }

  get remainingMs(): number {
    return this.#soonest.remainingMs
  }

  get abandoned(): boolean {
    return this.#soonest.abandoned
  }

  restart(): void {
    for (const { call } of this.#members) call.restart()
  }

  get #soonest(): StoreCall {
    return (this.#members.find(({ call }) => !call.abandoned) ?? (this.#members[0] as Members[0])).call
  }
}

/** The same call for another gate or key, by which a driver may choose its node. */
export function callFor(place: Place, call: StoreCall): StoreCall {
  return place.name === call.name && place.key === call.key ? call : new JointCall([{ call }], place)
}
