// What the store needs of Workers, described by shape, so that users need no particular type package.

/** A Durable Object namespace binding whose class is `SpillwayObject`. */
export interface ObjectNamespace {
  idFromName(name: string): object
  get(id: object): {
    fetch(
      url: string,
      init: { method: string; body: string },
    ): Promise<{ readonly status: number; text(): Promise<string> }>
  }
}

export interface Sql {
  exec(query: string, ...bindings: unknown[]): { toArray(): Record<string, unknown>[] }
}

export interface ObjectStorage {
  readonly sql: Sql
  getAlarm(): Promise<number | null>
  setAlarm(atMs: number): Promise<void>
  deleteAll(): Promise<void>
}

let waitUntil: ((work: Promise<unknown>) => void) | undefined

/**
 * Keeps the present request alive until the work has ended, even if nobody awaits it. Bundlers leave an import
 * alone when its failure is handled, so written this way it needs no setting.
 */
export async function keepAlive(work: Promise<unknown>): Promise<void> {
  try {
    // biome-ignore lint/suspicious/noTsIgnore: the module has types only where Cloudflare's are loaded
    // @ts-ignore
    waitUntil ??= (await import('cloudflare:workers')).waitUntil
    waitUntil?.(work)
  } catch {
    // This is not Workers, so nothing ends the work early.
  }
}
