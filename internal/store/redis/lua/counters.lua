-- Returns the names and values of a group's counters. Keys: names, counters. Argument: the group.
local found = {}
local names = redis.call('ZRANGEBYLEX', KEYS[1], '[' .. ARGV[1] .. '\0', '(' .. ARGV[1] .. '\1')
for first = 1, #names, 1000 do
  for i, value in ipairs(redis.call('HMGET', KEYS[2], unpack(names, first, math.min(first + 999, #names)))) do
    if value then
      found[#found + 1] = names[first + i - 1]
      found[#found + 1] = value
    end
  end
end
return found
