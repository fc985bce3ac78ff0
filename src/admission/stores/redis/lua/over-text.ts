// Wraps the script for a client that carries only text. The batch comes as numbers with a space after each. The reply
// is its numbers in brackets, whole and at most 2^53, and then its texts as they are.

/** Upstash has an engine of its own, and does not promise Redis's `struct`. The script packs bytes and doubles. */
const STRUCT = `{
  pack = function(layout, ...)
    local bytes = {}
    for index, number in ipairs({ ... }) do
      if string.sub(layout, index + 1, index + 1) == 'B' then bytes[#bytes + 1] = string.char(number)
      else
        local size, fraction, exponent = math.abs(number), 0, 2047
        if size < 2 ^ -1022 then exponent = 0
        elseif size <= 1.7976931348623157e308 then
          fraction, exponent = math.frexp(size)
          fraction, exponent = (2 * fraction - 1) * 2 ^ 52, exponent + 1022
        end
        for place = 1, 8 do
          if place == 7 then fraction = fraction + 16 * (number < 0 and exponent + 2048 or exponent) end
          bytes[#bytes + 1], fraction = string.char(fraction % 256), math.floor(fraction / 256)
        end
      end
    end
    return table.concat(bytes)
  end,
  unpack = function(layout, bytes, at)
    local numbers = {}
    at = at or 1
    for index = 2, #layout do
      if string.sub(layout, index, index) == 'B' then numbers[index - 1], at = string.byte(bytes, at), at + 1
      else
        local top = string.byte(bytes, at + 7) * 256 + string.byte(bytes, at + 6)
        local fraction, exponent = top % 16, math.floor(top / 16) % 2048
        for place = 5, 0, -1 do fraction = fraction * 256 + string.byte(bytes, at + place) end
        local size = exponent == 0 and 0 or math.ldexp(1 + fraction / 2 ^ 52, exponent - 1023)
        numbers[index - 1], at = top >= 32768 and -size or size, at + 8
      end
    end
    numbers[#layout] = at
    return unpack(numbers)
  end,
}`

export const overText = (script: string): string => `
local hasStruct, struct = pcall(function() return struct end)
if not hasStruct or not struct then struct = ${STRUCT} end
local given, ARGV = ARGV, {}
for index = 2, #given do ARGV[index] = given[index] end
ARGV[1] = string.gsub(given[1], '(%S+) ', function(number) return struct.pack('<d', tonumber(number)) end)
local reply = (function() ${script} end)()
local format, MOST = string.format, 2 ^ 53
local numbers = { format('[%d,%d', struct.unpack('<dd', reply)) }
for step = 1, (struct.unpack('<d', reply)) do
  local first, second, third = struct.unpack('<ddd', reply, 24 * step - 7)
  numbers[step + 1] = format(',%d,%d,%d', first < MOST and first or MOST, second < MOST and second - second % 1 or MOST, third < MOST and third or MOST)
end
return table.concat(numbers) .. ']' .. string.sub(reply, 24 * #numbers - 7)
`
