// Calls a quota's hooks. Their errors are logged and reach no request, and `shutdown` waits for them.

import { nothing } from '../core/abort.js'
import { track, unsavedWork } from '../core/background.js'
import { hashKey } from '../core/keys.js'
import type { Span } from './calendar.js'
import type { LostSettlement, QuotaOptions, ThresholdEvent } from './types.js'

export interface Hooks {
  reached(event: ThresholdEvent): void
  lost(settlement: LostSettlement, period: Span): Promise<void>
}

export const NO_HOOKS: Hooks = { reached: nothing, lost: async () => {} }

export function hooksOf(
  name: string,
  { onThreshold, onLostSettlement }: Pick<QuotaOptions, 'onThreshold' | 'onLostSettlement'>,
): Hooks {
  /** Resolves to whether the hook ran to its end. */
  async function tell(option: string, call: () => unknown): Promise<boolean> {
    try {
      await track(call())
      return true
    } catch (error) {
      console.error(`quota "${name}": ${option} threw`, error)
      return false
    }
  }

  function log({ key, amount, maybeSaved }: LostSettlement, [fromMs]: Span): void {
    console.error(
      `quota "${name}": the store did not confirm a settlement of ${amount} for the key with the digest ` +
        `${hashKey(key)}, in the period from ${new Date(fromMs).toISOString()}` +
        (maybeSaved ? '; some of it may have been saved' : ''),
    )
  }

  return {
    reached: (event) => void tell('onThreshold', () => onThreshold?.(event)),
    async lost(settlement, period) {
      if (!onLostSettlement) return log(settlement, period)
      // The hook may need the very database that is down, and a process that is stopping cannot wait for it.
      const unreported = {
        giveUp: async () => void (unsavedWork.delete(unreported) && log(settlement, period)),
      }
      unsavedWork.add(unreported)
      if (await tell('onLostSettlement', () => onLostSettlement(settlement))) unsavedWork.delete(unreported)
      else await unreported.giveUp()
    },
  }
}
