-- Begins, prolongs or ends a snapshot, and returns whether the caller has it. There is one at a time.
-- Arguments: the site, the snapshot's id, the step, and for how many microseconds to keep it.
local state = call('HMGET', meta, 'site', 'snapshot', 'snapshot_until')
if state[1] ~= ARGV[1] then return lost() end
local step = ARGV[3]

if state[2] ~= ARGV[2] then
  if step ~= 'begin' or (state[2] and now < tonumber(state[3])) then return 0 end
  if call('HLEN', counters) ~= call('ZCARD', names) then return redis.error_reply('DAMAGED its counters and their names differ') end
  call('UNLINK', undo)
end
if step == 'end' then
  call('HDEL', meta, 'snapshot', 'snapshot_until')
  call('UNLINK', undo)
else
  call('HSET', meta, 'snapshot', ARGV[2], 'snapshot_until', decimal(now + ARGV[4]))
end
return 1
