// The real `ai` SDK under load, on fake timers, since its repeats are known only by when they come.

import { createOpenAI } from '@ai-sdk/openai'
import { generateText } from 'ai'
import { fetchWith, retry } from 'hono-spillway'
import { manualClock } from 'hono-spillway/testing'
import { afterEach, expect, test, vi } from 'vitest'
import { failure } from './support.js'

afterEach(() => vi.useRealTimers())

test.each([
  [429, 'on time', 1],
  [500, 'on time', 1],
  [500, 'late, as from a busy process', 2.5],
])(
  '100 calls a second that get a %i become at most 130, with repeats that come %s',
  async (status, _when, slowdown) => {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] })
    const clock = manualClock()
    let reached = 0
    function provider() {
      reached++
      return failure(status, 'No')
    }
    const fetch = fetchWith({ fetch: provider }, retry({ clock }))
    const model = createOpenAI({ baseURL: 'http://llm.test', fetch, apiKey: 'test' }).chat('m')
    let ended = 0
    for (let step = 0; ended < 1000; step++) {
      for (let i = 0; step < 500 && i < 2; i++) {
        generateText({ model, prompt: `prompt ${step} ${i}` }).catch(() => ended++)
      }
      await new Promise(setImmediate)
      await clock.advance(20)
      await vi.advanceTimersByTimeAsync(20 / slowdown)
    }
    expect(reached).toBeLessThanOrEqual(1300)
  },
  120_000,
)
