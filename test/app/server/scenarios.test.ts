import { describe } from 'vitest'
import { httpScenarios } from '../scenarios/http.js'
import { runScenarios } from '../scenarios/run.js'
import { socketScenarios } from '../scenarios/sockets.js'
import { useDemo } from '../support/demo.js'

const start = useDemo()

describe.concurrent('HTTP', () => runScenarios(httpScenarios, start))
describe.concurrent('WebSockets', () => runScenarios(socketScenarios, start))
