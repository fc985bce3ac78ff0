// The one script. A call runs a batch of steps in order, atomically, at one instant of Redis's clock.
//
//   KEYS   the batch's record, then one key for each step
//   ARGV   how long to keep the record, the batch (see steps.ts), and the leases it names
//   reply  doubles: the time, then three numbers for each step; none if it came too late to run
//
// The record holds the reply, so a batch that the client sends again gets its first answer and charges nothing.
// Since every batch writes it, a Redis that is read-only or out of memory refuses them all, and does so at
// the first write, before anything has changed.

import { FIXED_WINDOW, GCRA, PLUS, SLIDING_COUNTER, SLIDING_LOG, WINDOW_AROUND } from './lua-algorithms.js'
import { LEASE } from './lua-leases.js'
import { ALGORITHM, CODE, KIND } from './steps.js'

/** In microseconds, some 140 years: a debt may be longer than an expiry can hold. */
const LONGEST = 2 ** 52

// MGET shows a key of another type as missing. A plain charge finds out when it writes, the others by asking.
const READ = `
local stored = written[key]
if stored == nil then stored = values[step] end
local packed, fullAt, held1, held2 = nil, now, nil, nil
if stored then
  local version, size = nil, #stored
  if size >= 25 then version, fullAt, held1, held2 = decode('<Bddd', stored) end
  bad = version ~= FORMAT or (algorithm == ${ALGORITHM['sliding-log']} and size % 16 ~= 9)
    or (algorithm ~= ${ALGORITHM['sliding-log']} and size ~= (algorithm == ${ALGORITHM['sliding-counter']} and 33 or 25))
  if bad then fullAt = now elseif fullAt > now then packed = stored end
elseif kind ~= ${KIND.charge} then
  bad = call('EXISTS', key) == 1
end
`

// Comes before any deletion, which would go through when memory is full and let every later write follow it.
const CLAIM = `call('SET', KEYS[1], '', 'PX', ARGV[1])`

// Expiries are rounded up to seconds, so that most steps of a batch can use the text of the one before.
const WRITE = `
if changed and fullAt > now then
  local seconds = (fullAt - now < ${LONGEST} and fullAt - now or ${LONGEST}) / 1e6 + 1.01
  seconds = seconds - seconds % 1
  if seconds ~= lastSeconds then lastSeconds, ttl = seconds, format('%d', seconds) end
  if stored then call('SET', key, changed, 'EX', ttl) else bad = not call('SET', key, changed, 'EX', ttl, 'NX') end
  if not bad then written[key] = changed end
elseif changed then
  ${CLAIM}
  call('DEL', key)
  written[key] = false
end
`

const BUDGET = `
local cost, extra, chargedAt, charged = amount, 0, nil, nil
if kind == ${KIND.charge} or (kind == ${KIND.chargeIfClear} and clear) then
  extra = cost
elseif kind == ${KIND.settle} then
  chargedAt, charged, at = decode('<dd', batch, at)
  cost, extra = nil, amount - charged
end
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
  first = wait <= 0 and 0 or wait
  second = left <= 0 and 0 or left >= burst and burst or left - left % 1
  third = fullAt - now
else
  second = burst
end
`

export const SCRIPT = `
local call, encode, decode, format = redis.call, struct.pack, struct.unpack, string.format
local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max
local FORMAT = 1
${PLUS}
local batch = ARGV[2]
local serial, notAfter, at = decode('<dd', batch)
local values = call('MGET', unpack(KEYS))
local record = values[1]
if record and #record > 8 and decode('<d', record) == serial then return string.sub(record, 9) end

local time = call('TIME')
local now = time[1] * 1000000 + time[2]
if now > notAfter then return encode('<d', now) end

local reply, written, clear, member = { encode('<d', now), '' }, {}, true, 2
local algorithm, limit, burst, windowMs, window, edges, lastSeconds, ttl
for step = 2, #KEYS do
  local kind, amount, after = decode('<dd', batch, at)
  if kind == ${KIND.together} then
    clear, kind, amount, after = true, decode('<dd', batch, at + 8)
  end
  if kind == ${KIND.policy} then
    algorithm, limit, burst, windowMs, edges, at = amount, decode('<dddd', batch, after)
    window, after = windowMs * 1000, at + 8 * edges
    edges = edges > 0 and { unpack({ decode('<' .. string.rep('d', edges), batch, at) }, 1, edges) }
    kind, amount, after = decode('<dd', batch, after)
  end
  at = after
  local key, bad = KEYS[step], false
  local first, second, third = 0, 0, 0
  if kind <= ${KIND.settle} then ${BUDGET}
  else
    ${CLAIM}
    if kind == ${KIND.reset} then
      call('DEL', key)
      written[key] = false
    else
      local keyType = call('TYPE', key).ok
      bad = keyType ~= 'zset' and keyType ~= 'none'
      ${LEASE}
      member, at = member + 1, at + 16
      if not bad then first = lease(kind, key, floor(now / 1000), ARGV[member], amount, decode('<dd', batch, after)) end
    end
  end
  reply[step] = encode('<ddd', bad and ${CODE.badKey} or first, second, third)
end
reply = table.concat(reply)
call('SET', KEYS[1], string.sub(batch, 1, 8) .. reply, 'PX', ARGV[1])
return reply
`
