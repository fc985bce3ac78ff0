// What became of the requests of a simulation.

/** The report covers those of one name that arrived in a period: by default all, in the last two thirds of the run. */
export function reportOn(requests, poolCalls, durationMs, timeoutMs) {
  return (name, fromMs = durationMs / 3, toMs = durationMs) => {
    const count = { asked: 0, inTime: 0, good: 0, refused: 0, workMs: 0, longestHoldMs: 0 }
    const [latencies, causes, byClient] = [[], new Map(), new Map()]
    for (const { stream, at, client, heldMs, tookMs, ok, cause } of requests) {
      if (at < fromMs || at >= toMs || (name && stream.name !== name)) continue
      const isGood = ok === true && tookMs <= timeoutMs
      count.asked++
      count.longestHoldMs = Math.max(count.longestHoldMs, heldMs)
      if (tookMs <= timeoutMs) count.inTime++
      if (isGood) count.good++
      if (isGood && stream.workMs) count.workMs += stream.workMs
      if (ok) latencies.push(tookMs)
      if (ok === false) count.refused++
      if (cause) causes.set(cause, (causes.get(cause) ?? 0) + 1)
      if (stream.again) byClient.set(client, (byClient.get(client) ?? 0) + Number(isGood))
    }
    const { asked, inTime, good, refused, workMs, longestHoldMs } = count
    if (asked === 0) throw new Error(`no "${name}" request arrived from ${fromMs} to ${toMs} ms`)
    let busyMs = 0
    for (const { from, to, share } of poolCalls)
      busyMs += share * Math.max(0, Math.min(to, toMs) - Math.max(from, fromMs))
    return {
      /** How full the pool was. With nobody timing out this is goodput, without the luck of which requests were long. */
      poolUse: busyMs / (toMs - fromMs),
      goodput: (1000 * good) / (toMs - fromMs),
      /** How many of a pool's places the goodput keeps busy, from each stream's `workMs`. */
      work: workMs / (toMs - fromMs),
      longestHoldMs,
      cause: [...causes].sort(([, a], [, b]) => b - a)[0]?.[0],
      served: good / asked,
      /** With a permit, however late. */
      answered: latencies.length / asked,
      refused: refused / asked,
      timedOut: 1 - inTime / asked,
      p99Ms: Float64Array.from(latencies).sort()[Math.ceil(0.99 * latencies.length) - 1],
      /** What the least served client got, over an equal share. */
      leastShare: (Math.min(...byClient.values()) * byClient.size) / good,
    }
  }
}
