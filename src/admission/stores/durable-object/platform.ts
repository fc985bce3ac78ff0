// What the store needs of Durable Objects, described by shape, so that users need no particular type package.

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
