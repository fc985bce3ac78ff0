// The algorithms again, in Lua, operation for operation, so that both round alike; a differential test holds
// them together. The reasoning is with the originals in ../../algorithms. Lua counts from 1.
//
// They read `now` and the policy from the script's locals. Redis evaluates the whole text on every call, so
// each algorithm is built only when a step asks for it.

export const ALGORITHMS_LUA = `
local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max
local limit, burst, windowMs, window, edges

local function plus(a, b)
  local sum = a + b
  if sum % 1 == 0 then return sum end
  local whole = floor(sum * 1e9)
  return (sum * 1e9 - whole >= 0.5 and whole + 1 or whole) / 1e9
end

local function windowAround(at)
  local origin, length = 0, window
  if edges then
    local index = #edges - 1
    while index > 1 and at < edges[index] * 1000 do index = index - 1 end
    origin = edges[index] * 1000
    length = edges[index + 1] * 1000 - origin
  end
  local start = origin + floor((at - origin) / length) * length
  return start, start + length
end

-- Returns the width of a state, then left, fitsAt, charge, refund and lapsed.
local function build(algorithm)
  if algorithm == 'gcra' then
    local function refillTime(units) return ceil(units * windowMs * 1000 / limit) end
    local function refilled(elapsed) return max(0, elapsed) * limit / window end
    local function bucket(since, spent) return { since + refillTime(spent), since, spent } end
    return 3,
      function(state) return min(burst, burst - state[3] + refilled(now - state[2])) end,
      function(state, cost)
        local over = plus(state[3], cost - burst)
        return over > 0 and state[2] + refillTime(over) or now
      end,
      function(state, cost)
        if not state or state[2] + refillTime(state[3]) <= now then return bucket(now, cost) end
        local folded = max(0, floor((now - state[2]) / window) - 1)
        return bucket(state[2] + folded * window, plus(state[3], cost - folded * limit))
      end,
      function(state, chargedAt, charged, amount)
        if chargedAt < state[2] then return state end
        local back = min(amount, state[3], charged - refilled(now - chargedAt))
        return back > 0 and bucket(state[2], plus(state[3], -back)) or state
      end
  end

  if algorithm == 'sliding-log' then
    local function firstLive(state)
      local index = 2
      while index <= #state and state[index] <= now - window do index = index + 2 end
      return index
    end
    local function used(state)
      local sum = 0
      for index = firstLive(state), #state, 2 do sum = plus(sum, state[index + 1]) end
      return sum
    end
    local function liveCopy(state)
      local log = { now }
      local skipped = firstLive(state) - 2
      for index = 2, #state - skipped do log[index] = state[index + skipped] end
      return log
    end
    local function sealed(log)
      if #log > 1 then log[1] = log[#log - 1] + window end
      return log
    end
    return nil,
      function(state) return plus(limit, -used(state)) end,
      function(state, cost)
        local index, over = firstLive(state), plus(used(state), cost - limit)
        if over <= 0 then return now end
        while over > 0 and index <= #state do over, index = plus(over, -state[index + 1]), index + 2 end
        return state[index - 2] + window
      end,
      function(state, cost)
        local log = state and liveCopy(state) or { now }
        local size = #log
        if size > 1 and log[size - 1] >= now then log[size] = plus(log[size], cost)
        else log[size + 1] = now; log[size + 2] = cost end
        return sealed(log)
      end,
      function(state, chargedAt, _, amount)
        local log = liveCopy(state)
        for index = 2, #log, 2 do
          if log[index] == chargedAt then
            local rest = plus(log[index + 1], -amount)
            if rest > 0 then log[index + 1] = rest else table.remove(log, index); table.remove(log, index) end
            return sealed(log)
          end
        end
        return state
      end
  end

  if algorithm == 'sliding-counter' then
    local function view(state)
      local _, lastAt, current, previous = unpack(state or { 0, now, 0, 0 })
      local at = max(now, lastAt)
      local start, finish = windowAround(at)
      local length = finish - start
      if lastAt >= start then return at, start, length, current, previous end
      return at, start, length, 0, lastAt >= start - length and current or 0
    end
    local function counts(at, start, length, current, previous)
      return { current > 0 and start + 2 * length or previous > 0 and start + length or start, at, current, previous }
    end
    return 4,
      function(state)
        local at, start, length, current, previous = view(state)
        return limit - current - previous * (start + length - at) / length
      end,
      function(state, cost)
        local _, start, length, current, previous = view(state)
        local room = plus(limit - cost, -current)
        if room >= previous then return now end
        if room >= 0 then return start + ceil(length * (previous - room) / previous) end
        return start + length + ceil(length * -room / current)
      end,
      function(state, cost)
        local at, start, length, current, previous = view(state)
        return counts(at, start, length, plus(current, cost), previous)
      end,
      function(state, chargedAt, _, amount)
        local at, start, length, current, previous = view(state)
        if chargedAt >= start then current = max(0, plus(current, -amount))
        elseif chargedAt > now - length then previous = max(0, plus(previous, -amount))
        else return state end
        return counts(at, start, length, current, previous)
      end
  end

  local function used(state, at) return state and state[2] >= windowAround(at) and state[3] or 0 end
  local function endAround(at) return (select(2, windowAround(at))) end
  return 3,
    function(state) return plus(limit, -used(state, now)) end,
    function(state, cost) return plus(used(state, now), cost) <= limit and now or endAround(max(now, state[2])) end,
    function(state, cost)
      local at = max(now, state and state[2] or now)
      return { endAround(at), at, plus(used(state, at), cost) }
    end,
    function(state, _, _, amount)
      local rest = plus(state[3], -amount)
      return rest > 0 and { state[1], state[2], rest } or { now, state[2], 0 }
    end,
    function(chargedAt) return chargedAt < windowAround(now) end
end
`
