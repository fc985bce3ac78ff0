// The command's flags and the text that explains them, side by side.

export const FLAGS = {
  'budget-ms': { type: 'string', default: '100' },
  'start-rate': { type: 'string' },
  'max-rate': { type: 'string', default: '50000' },
  factor: { type: 'string', default: '1.5' },
  'step-ms': { type: 'string' },
  'timeout-ms': { type: 'string' },
  method: { type: 'string', short: 'X' },
  header: { type: 'string', short: 'H', multiple: true },
  body: { type: 'string', short: 'd' },
  'body-file': { type: 'string' },
  fresh: { type: 'boolean' },
  insecure: { type: 'boolean', short: 'k' },
  'allow-remote': { type: 'boolean' },
  json: { type: 'string' },
  svg: { type: 'string' },
  help: { type: 'boolean', short: 'h' },
} as const

export const START_RATE = 50
/** A load 10% above capacity adds a tenth of the step's length to the latency, so a shorter step hides it. */
export const LATENCIES_PER_STEP = 10

export const HELP = `Usage: spillway ladder <url> [options]

Steps up the load on your server until it leaves a latency budget, then prints
the rate to run at and the in-flight bound that follows from it.

Steps
      --budget-ms <ms>    The p99 that a step must keep to (${FLAGS['budget-ms'].default})
      --start-rate <n>    Requests a second in the first step (${START_RATE})
      --max-rate <n>      No step goes above this (${FLAGS['max-rate'].default})
      --factor <n>        Each step's rate over the last one's (${FLAGS.factor.default})
      --step-ms <ms>      Length of a step; its first third is not counted
                          (${LATENCIES_PER_STEP} budgets, at least 5000)
      --timeout-ms <ms>   When a client gives up (5 budgets, at least 500)

Request
  -X, --method <name>     GET, or POST when there is a body
  -H, --header <line>     "Name: value"; may be repeated
  -d, --body <text>       Sent as application/json if it is JSON
      --body-file <file>  The same, from a file
      --fresh             A new connection for each request
  -k, --insecure          Accept any TLS certificate
      --allow-remote      Needed for any host but loopback. This overloads the
                          server on purpose, so use it only on your own.

Output
      --json <file>       Save the run as JSON
      --svg <file>        Save a chart of goodput and latency
  -h, --help

Progress goes to stderr and the report to stdout. Ctrl-C reports the steps so far.
Exit codes: 0 found an operating point, 1 found none or lost the server,
2 bad usage, 130 interrupted.

Example
  spillway ladder http://localhost:3000/orders --budget-ms 250 --svg ladder.svg
`
