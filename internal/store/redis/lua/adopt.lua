-- Notes that a new server holds the store, and returns the floor. Arguments: the site, the server.
-- The last writes of the old server may be lost, so the position leaps past all the versions and fences that those had.
-- It goes by the clock, since an earlier leap may be among the lost writes.
local state = call('HMGET', meta, 'site', 'server', 'position', 'floor')
if state[1] ~= ARGV[1] then return lost() end
if state[2] == ARGV[2] then return state[4] end

local step = 2 ^ 24
local floor = decimal(math.max(now, state[3] + step + now % step))
call('XADD', feed, 'MAXLEN', 1, floor .. '-0', 'keys', '')
call('HSET', meta, 'server', ARGV[2], 'position', floor, 'floor', floor)
call('HDEL', meta, 'snapshot', 'snapshot_until')
call('UNLINK', undo)
return floor
