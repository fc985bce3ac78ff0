// The one script. A call runs a batch of operations in order, atomically, at one instant of Redis's clock.
//
//   KEYS  the batch's record, then one key for each step
//   ARGV  the batch's serial, the last instant at which it may run, how long to keep its record, and a JSON
//         array: the policies, then the steps (see steps.ts)
//   reply the time, then three numbers for each step; the time alone if the batch came too late to run
//
// The record holds the reply, so a batch that the client sends again gets its first answer and charges nothing.
// Writing it comes first, so a Redis that is read-only or out of memory refuses before anything has changed.

import { ALGORITHMS_LUA } from './lua-algorithms.js'
import { LEASES_LUA } from './lua-leases.js'

/** The first number of a step's reply, where it is not a wait. */
export const CODE = { badKey: -1, no: 0, yes: 1, keyFull: 2 } as const

export const SCRIPT = `
local call = redis.call
local serial = ARGV[1] .. ':'
local before = call('SET', KEYS[1], serial, 'PX', ARGV[3], 'GET')
if before and #before > #serial and string.sub(before, 1, #serial) == serial then
  call('SET', KEYS[1], before, 'KEEPTTL')
  return cmsgpack.unpack(string.sub(before, #serial + 1))
end

local time = call('TIME')
local now = time[1] * 1000000 + time[2]
if now > tonumber(ARGV[2]) then return { now } end

local BAD_KEY, NO, YES, KEY_FULL = ${CODE.badKey}, ${CODE.no}, ${CODE.yes}, ${CODE.keyFull}
-- In microseconds, some 140 years: a debt may be longer than a reply or an expiry can hold.
local LONGEST = 2 ^ 52
${ALGORITHMS_LUA}${LEASES_LUA}
local steps = cjson.decode(ARGV[4])
local reply = { now }
local policy, algorithm, width, left, fitsAt, charge, refund, lapsed

local function adopt(index)
  if policy == steps[1][index] then return end
  policy = steps[1][index]
  limit, burst, windowMs, window, edges = policy[2], policy[3], policy[4], policy[4] * 1000, policy[5]
  if algorithm == policy[1] then return end
  algorithm = policy[1]
  width, left, fitsAt, charge, refund, lapsed = build(algorithm)
end

local function read(step)
  local packed = call('GET', KEYS[step])
  if not packed then return nil end
  local state = cmsgpack.unpack(packed)
  assert(type(state) == 'table' and (#state == width or not width and #state % 2 == 1))
  return state[1] > now and state or nil
end

local function write(step, state)
  if state[1] <= now then call('DEL', KEYS[step]); return nil end
  local ttlMs = string.format('%d', ceil(min(state[1] - now, LONGEST) / 1000) + 1)
  call('SET', KEYS[step], cmsgpack.pack(state), 'PX', ttlMs)
  return state
end

local function answer(step, first, second, third)
  reply[3 * step - 4], reply[3 * step - 3], reply[3 * step - 2] = first, second, third
end

local function verdict(step, state, wait)
  if not state then return answer(step, 0, burst, 0) end
  answer(step, min(wait, LONGEST), max(0, floor(left(state))), min(state[1] - now, LONGEST))
end

-- Looks at the budgets of the steps from first to last, then charges all of them or none.
local states, waits = {}, {}
local function decide(first, last)
  local fits = true
  for step = first, last do
    adopt(steps[step][3])
    local state = read(step)
    local wait = state and max(0, min(fitsAt(state, steps[step][4]), state[1]) - now) or 0
    states[step - first + 1], waits[step - first + 1], fits = state, wait, fits and wait == 0
  end
  for step = first, last do
    local kind, _, index, cost = unpack(steps[step])
    local state = states[step - first + 1]
    adopt(index)
    if fits and kind == 'charge' and cost > 0 then state = write(step, charge(state, cost)) end
    verdict(step, state, waits[step - first + 1])
  end
end

local function run(step, last)
  local kind = steps[step][1]
  if kind == 'charge' or kind == 'look' then return decide(step, last) end
  if kind == 'reset' then call('DEL', KEYS[step]); return answer(step, YES, 0, 0) end
  if kind ~= 'settle' then return answer(step, lease(kind, KEYS[step], unpack(steps[step], 3)), 0, 0) end
  local index, chargedAt, charged, actual = unpack(steps[step], 3)
  adopt(index)
  local state = read(step)
  local extra = lapsed and lapsed(chargedAt) and 0 or actual - charged
  if extra > 0 then state = write(step, charge(state, extra))
  elseif extra < 0 and state then state = write(step, refund(state, chargedAt, charged, -extra)) end
  verdict(step, state, 0)
end

local step = 2
while step <= #steps do
  local last = step + steps[step][2] - 1
  if not pcall(run, step, last) then
    for failed = step, last do answer(failed, BAD_KEY, 0, 0) end
  end
  step = last + 1
end
call('APPEND', KEYS[1], cmsgpack.pack(reply))
return reply
`
