// Runs in a worker thread. A permit bounds only work that is awaited, so CPU work has to leave the event loop.

import type { Equity, EquityQuestion } from '../protocol.js'
import { estimateEquity } from '../rules/equity.js'

const RANKINGS = 4000

// These cards are never dealt to anyone, so they need not be unpredictable.
export default (question: Required<EquityQuestion>): Equity =>
  estimateEquity(question, RANKINGS, (bound) => Math.floor(Math.random() * bound))
