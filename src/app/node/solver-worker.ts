// Runs in a worker thread. A permit bounds only work that is awaited, so CPU work has to leave the event loop.

import type { Equity, EquityQuestion } from '../protocol.js'
import { quickRandom } from '../rules/cards.js'
import { estimateEquity } from '../rules/equity.js'

const RANKINGS = 4000

export default (question: Required<EquityQuestion>): Equity => estimateEquity(question, RANKINGS, quickRandom)
