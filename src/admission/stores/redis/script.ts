// The one script. A call runs a batch of steps in order, atomically, at one instant of Redis's clock.
//
//   KEYS   the batch's record, then one key for each step
//   ARGV   how long to keep the record, and the batch as JSON (see steps.ts)
//   reply  the time, then three numbers for each step; none if it came too late to run
//
// The record holds the reply, so a batch that the client sends again gets its first answer and charges nothing.
// Since every batch writes it, a Redis that is read-only or out of memory refuses them all, and does so at
// the first write, before anything has changed.

import { FIXED_WINDOW, GCRA, PLUS, SLIDING_COUNTER, SLIDING_LOG, WINDOW_AROUND } from './lua-algorithms.js'
import { LEASE } from './lua-leases.js'
import { ALGORITHM, CODE, KIND } from './steps.js'

/** In microseconds, some 140 years: a debt may be longer than a reply or an expiry can hold. */
const LONGEST = 2 ** 52

// MGET shows a key of another type as missing. A plain charge finds out when it writes, the others by asking.
const READ = `
local stored = written[key]
if stored == nil then stored = values[step] end
local packed, fullAt = nil, now
if stored then
  local version, size = nil, #stored
  if size >= 25 then version, fullAt = decode('<Bd', stored) end
  bad = version ~= FORMAT or (algorithm == ${ALGORITHM['sliding-log']} and size % 16 ~= 9)
    or (algorithm ~= ${ALGORITHM['sliding-log']} and size ~= (algorithm == ${ALGORITHM['sliding-counter']} and 33 or 25))
  if bad then fullAt = now elseif fullAt > now then packed = stored end
elseif kind ~= ${KIND.charge} then
  bad = call('EXISTS', key) == 1
end
`

// Comes before any deletion, which would go through when memory is full and let every later write follow it.
const CLAIM = `call('SET', KEYS[1], '', 'PX', ARGV[1])`

const WRITE = `
if changed and fullAt > now then
  local ttlMs = format('%d', (fullAt - now < ${LONGEST} and fullAt - now or ${LONGEST}) / 1000 + 2)
  if stored then call('SET', key, changed, 'PX', ttlMs) else bad = not call('SET', key, changed, 'PX', ttlMs, 'NX') end
  if not bad then written[key] = changed end
elseif changed then
  ${CLAIM}
  call('DEL', key)
  written[key] = false
end
`

const BUDGET = `
local cost, extra, chargedAt, charged = batch[at + 1], 0, nil, nil
if kind == ${KIND.charge} or (kind == ${KIND.chargeIfClear} and clear) then
  extra = cost
elseif kind == ${KIND.settle} then
  chargedAt, charged = batch[at + 2], batch[at + 3]
  cost, extra, at = nil, cost - charged, at + 2
end
at = at + 2
${READ}
local wait, left, changed = 0, burst, nil
if bad then -- Left as it is.
elseif algorithm == ${ALGORITHM.gcra} then ${GCRA}
elseif algorithm == ${ALGORITHM['sliding-log']} then ${SLIDING_LOG}
else ${WINDOW_AROUND}
  if algorithm == ${ALGORITHM['sliding-counter']} then ${SLIDING_COUNTER} else ${FIXED_WINDOW} end
end
${WRITE}
if kind == ${KIND.check} and (bad or wait > 0) then clear = false end
if fullAt > now then
  first = wait <= 0 and 0 or min(wait, ${LONGEST})
  second = left <= 0 and 0 or left >= burst and burst or left - left % 1
  third = fullAt - now < ${LONGEST} and fullAt - now or ${LONGEST}
else
  second = burst
end
`

export const SCRIPT = `
local call, encode, decode, format = redis.call, struct.pack, struct.unpack, string.format
local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max
local FORMAT = 1
${PLUS}
local batch = cjson.decode(ARGV[2])
local values = call('MGET', unpack(KEYS))
local record = values[1]
if record and #record > 8 and decode('<d', record) == batch[1] then return cmsgpack.unpack(string.sub(record, 9)) end

local time = call('TIME')
local now = time[1] * 1000000 + time[2]
local reply = { now, nil, nil, nil }
if now > batch[2] then return reply end

local written, at, clear = {}, 3, true
local algorithm, limit, burst, windowMs, window, edges
for step = 2, #KEYS do
  if batch[at] == ${KIND.together} then clear, at = true, at + 1 end
  if batch[at] == ${KIND.policy} then
    algorithm, limit, burst, windowMs, edges = unpack(batch, at + 1, at + 5)
    window, at = windowMs * 1000, at + 6
  end
  local key, kind, bad = KEYS[step], batch[at], false
  local first, second, third = 0, 0, 0
  if kind <= ${KIND.settle} then ${BUDGET}
  else
    ${CLAIM}
    if kind == ${KIND.reset} then
      call('DEL', key)
      written[key], at = false, at + 1
    else
      local keyType = call('TYPE', key).ok
      bad = keyType ~= 'zset' and keyType ~= 'none'
      ${LEASE}
      if not bad then first = lease(kind, key, floor(now / 1000), unpack(batch, at + 1, at + 4)) end
      at = at + 5
    end
  end
  reply[3 * step - 4] = bad and ${CODE.badKey} or first
  reply[3 * step - 3] = second
  reply[3 * step - 2] = third
end
call('SET', KEYS[1], encode('<d', batch[1]) .. cmsgpack.pack(reply), 'PX', ARGV[1])
return reply
`
