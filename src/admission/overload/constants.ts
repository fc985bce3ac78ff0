// The tuned numbers of the load shedder, each with its reason. Small statistical factors stand in their formulas.
// None is an option: the simulations hold them in place.

export const BOUNDS = {
  /** Longer than any burst that is worth serving, and shorter than most clients wait. */
  waitMs: 5000,
  waiting: 4096,
  /** Route names come from the app, but `route` may return anything. The rest count as one route. */
  routes: 1024,
  /** A full table is searched this often for routes that have had too few requests to teach anything. */
  sweepEveryMs: 1000,
  /** A key that floods is among the first to be counted. The rest count as within their share. */
  keys: 1024,
  /** The changes that `stats()` keeps. */
  changes: 16,
}

/** Three for each priority: see route.ts. */
export const RANKS = 9

export const LOOP = {
  /** The work started in one turn. The sockets are read between turns, so this is how late a refusal can be. */
  turnMs: 12,
  /** Past this, not even cheap work may keep the sockets waiting. */
  longTurnMs: 40,
  /** A dry run cannot wait to find out, so it calls a turn this long an overload. */
  dryRunTurnMs: 250,
  /**
   * The idle time that can be saved up and promised at once. While requests are being refused it is a turn's worth, or
   * starts would outrun a pool that hands on its places once a turn. Work that a pause or a second await holds up needs more.
   */
  creditMs: { refusing: 12, interrupted: 16, otherwise: 48 },
  /** No timer is finer than this. */
  timerMs: 1,
  /** How often a loop with requests running and none waiting is checked for long turns. */
  sampleEveryMs: 10,
  /** How long a long turn can explain slow requests. */
  lagMemoryMs: 500,
  /** A new connection takes two turns to become a request. */
  quietTurns: 2,
  /** How long new connections may keep coming before work pauses for them. Handlers that compute after an await are slow to resume. */
  acceptEveryMs: { usual: 12, resuming: 36 },
  /** A flood of connections may stop all work for this long, counted in turns of at most `idleTurnMs`. */
  longestAcceptMs: 50,
  idleTurnMs: 0.5,
}

export const CPU = {
  /** Work is cheap if it costs less than a few refusals, within these bounds. */
  cheap: { refusals: 6, leastMs: 0.25, mostMs: 1 },
  /** What a refusal cost longer than this before the present turn says nothing: the process may have warmed up. */
  overheadLastsMs: 100,
  /** A cost is the mean over the requests of about this time. */
  memoryMs: 500,
  /** And over at least this many, so that one slow request, such as a process's first, does not set the pace. */
  leastRequests: 4,
  /** One request's cost counts for at most this much of the usual: it may have met a garbage collection. */
  clip: { times: 4, plusMs: 2, hiddenMs: 50 },
  /** Reading the process's CPU time is a system call. After a pause, this much may still be taken for work. */
  readEveryMs: 50,
}

export const QUEUE = {
  /** A queue is standing when it has set this many records for length, an interval apart. */
  records: 3,
  intervalMs: 100,
  /** A second of work is a burst. With new connections or cheap work, most of the time goes on HTTP, and it can take three. */
  burstMs: { usual: 1500, lenient: 3000 },
  /** With this many waiting, an alarm that came with a surge is believed. */
  floodLength: 256,
  /** A backlog is a burst if it shrinks by this share of what is served: the load is under three quarters of capacity. */
  leastShrink: 0.25,
  /** What built up during a stall proves no overload, so it is given this long to start shrinking. */
  afterStallMs: 200,
  /** Random arrivals at 80% of capacity make a longer queue for about one request in a thousand. */
  chanceLength: 24,
  /** A queue that chance has made is this short beside what it has served, and soon empties. Nobody waits longer for it. */
  excursion: { deviations: 3, mostServed: 256, mostWaitMs: 1500 },
  /** Chance, a pause or a process that is warming up can explain a wait up to this. */
  chanceWaitMs: 250,
  /** The longest wait while shedding. It grows by a step each time the queue empties, and at `most` shedding ends. */
  timeoutMs: { least: 40, step: 20, most: 400 },
  /** The longest wait of a short queue, while others are being refused. */
  pressedMs: 60,
  /** And of a long one, even if it shrinks. What a rare route piled up during a probe would go ahead of its newcomers for seconds. */
  staleMs: 900,
  /** A shedding queue may hold this many more, or the bottleneck would run dry between arrivals. */
  spares: 2,
  /** The share of a shedding queue that is open to the first arrival after a start. */
  afterStart: 0.3,
  /** How long a refusal counts as recent. */
  sheddingMs: 500,
}

export const SPREAD = {
  /** Refusals may go out this much faster than their mean over `memoryMs`, and `burstMs` ahead of that pace. */
  haste: 1.1,
  memoryMs: 2000,
  burstMs: 20,
  /** The longest that one is held. */
  mostMs: 300,
  /** No client comes back sooner than this. */
  afterMs: 1000,
  /** Refusals that come closer together than this would cost too much CPU to hold. */
  leastGapMs: 1,
}

export const SHARES = {
  reviewMs: 100,
  memoryMs: 1000,
  /** Fewer requests than this in a second make no key greedy. */
  least: 3,
  /** A route is charged at most this for a request. Longer ones spend most of their time elsewhere. */
  mostChargeMs: 250,
}

export const DETECTOR = {
  /** A request is late at 1.2 times a latency plus 20 ms: more than timers and garbage collection explain. */
  late: { times: 1.2, plusMs: 20 },
  /** Fewer late requests than this prove nothing. */
  leastLate: 4,
  /**
   * Logs of likelihood ratios: 20,000 to 1 for an alarm, 150 to 1 for a probe to confirm it, and 400 to 1 for a route to
   * share it. 12 to 1 makes two queues one, since a wrong merge is soon undone and a missed one is not.
   */
  evidence: { alarm: 10, relief: 5, member: 6, merge: 2.5 },
  /** The odds of being late must also have grown this much, so that a long log does not prove a trifle. */
  oddsRatio: 5,
  /** The latencies tried as the boundary between usual and slow. */
  horizon: { leastMs: 10, step: 1.25 },
  /** The growth, in requests running or arriving, that is more than drift. */
  growth: 1.5,
  /** A log that began less than this before a slowdown cannot say what the usual rate of requests was. */
  leastPastMs: 250,
  /** How many of a route's earlier requests say what is usual for it. */
  history: 64,
  /** How many of its latest are compared with them. More might reach back to before the slowdown. */
  recent: 24,
  /** While a queue is known to be long, a route with a shorter history than this is given no benefit of the doubt. */
  leastPast: 20,
  logLength: { least: 512, most: 8192 },
  /** The search is run often while the number running grows, and seldom otherwise. */
  searchEveryMs: { least: 10, most: 100 },
}

export const LIMIT = {
  /** The wait that a limit aims to leave inside a dependency: enough that it never lacks work. */
  targetWaitMs: 16,
  /** A declared queue this long is more than the call or two that a client holds while it connects. */
  longQueue: 3,
  /** One step of the controller changes a limit by at most these factors. One quick window may be chance. */
  step: { down: 0.8, firstUp: 1.2, up: 1.5 },
  /** A limit is at most this many times what the throughput calls for. */
  mostExcess: 1.3,
  /** A window spans one latency and at least `leastMs`, and waits up to `mostMs` for its samples. */
  window: { samples: 16, leastMs: 50, mostMs: 500 },
  /** Starts may come this much faster than the limit implies, and this far ahead of an even spread. */
  pacing: { haste: 1.25, burstMs: 20 },
  /** While some routes are being refused, the others may exceed the limit by this share, and so need not wait. */
  headroom: 0.5,
  /** A request this much slower than its resource's slow ones waits for something else, such as its own upload. */
  stuck: { times: 3, plusMs: 100 },
  reviewMs: 10,
  /** How long after holding a request back a resource still counts as the reason that its routes wait. */
  holdingMs: 100,
  /** How long after a probe or a flood a rank that was not being refused is given to catch up. */
  catchUpMs: 300,
  /** A resource that has refused nobody for this long loses its limit, and a queue stops shedding. */
  calmMs: 5000,
}

export const PROBE = {
  /** The share of the estimated capacity at which a probe runs: clear of the queue, at a small cost in goodput. */
  depth: 0.75,
  /** A probe of one request at a time is slow, and is run only if two still wait. */
  leastLimit: 2,
  /** A probe takes `usual` samples, or `least` after `usualMs`, and more until it is precise or `longestMs` have passed. */
  samples: { least: 4, usual: 48, usualMs: 300, longestMs: 1000 },
  /** The standard error of a baseline, as a share of it. */
  precision: 0.15,
  /** Latency that falls to this share when fewer requests run was caused by their number. */
  relief: 0.8,
  /** A probe that keeps this share of the throughput has not emptied the queue. */
  stillFull: 0.9,
  /** The baseline is measured again after this time plus fifty latencies, or once the throughput has moved this far. */
  stale: { afterMs: 8000, latencies: 50, factor: 2 },
  /** An alarm that has not been proved by now is dropped, before those who wait reach their bound. */
  giveUpMs: 4000,
  /** Each route's waits are compared with the rest this often, plus two latencies. */
  compareEveryMs: 250,
  /** A route that better ones leave no room is served once in this many refusals, until it is seen to wait like them. */
  refusalsPerTrial: 32,
}
