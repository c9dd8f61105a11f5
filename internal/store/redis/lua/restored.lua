-- Ends a restore, unless some of its writes may have been undone. Arguments: the site, and the floor when it began.
local state = call('HMGET', meta, 'site', 'floor')
if state[1] ~= ARGV[1] or state[2] ~= ARGV[2] then return 0 end
call('HSET', meta, 'restoring', '')
return 1
