// An operation as a pure change of a driver's values. This is what each operation means: a native version is held
// to it by tests.

import type { Write } from '../driver.js'
import type { Update } from '../operation.js'
import { keyName } from './key-names.js'

export interface Plan {
  readonly keys: readonly string[]
  /** A value that cannot be read is given as `null`, where it would otherwise fail the operation. */
  readonly overwrites?: boolean
  change(
    values: readonly unknown[],
    nowMs: number,
  ): { result: unknown; writes: readonly (Write<unknown> | undefined)[]; refused?: boolean | undefined }
}

/** What a gate's own change threw. It goes to the caller, and is no outage. */
export class Thrown {
  constructor(readonly error: unknown) {}
}

/** The prefix keeps a value apart from the budgets and slots of the same gate. */
export function valueName(name: string, key: string | undefined, kind: string): string {
  return keyName(name, key, `u.${kind}`)
}

export function updatePlan({ name, key, kind, change, checkOnly = false }: Update): Plan {
  return {
    keys: [valueName(name, key, kind)],
    change([value], nowMs) {
      try {
        const changed = change(value, nowMs, checkOnly)
        return { result: changed.result, writes: checkOnly ? [] : [changed], refused: changed.refused }
      } catch (error) {
        throw new Thrown(error)
      }
    },
  }
}
