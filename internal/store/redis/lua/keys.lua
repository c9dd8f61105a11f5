-- What the scripts share. The type layout describes the keys.
local meta, records, indexes, counters, names, leases, feed, writers, undo = unpack(KEYS)
local call = redis.call

local clock = call('TIME')
local now = clock[1] * 1000000 + clock[2]

-- Lua would print a large number with an exponent.
local function decimal(n) return string.format('%d', n) end

local function lost()
  return redis.error_reply("LOST it no longer holds the site's data")
end

