-- Makes a store where there is none, and returns whether it did. A restore also replaces what another left unfinished.
-- Arguments: the format, the site, and 'yes' for a restore.
if ARGV[3] == 'yes' and call('HGET', meta, 'restoring') == 'yes' then call('UNLINK', unpack(KEYS)) end
if call('EXISTS', unpack(KEYS)) > 0 then return 0 end
call('HSET', meta, 'format', ARGV[1], 'site', ARGV[2], 'restoring', ARGV[3], 'position', 0)
for _, hash in ipairs({records, counters, leases, writers}) do call('HSET', hash, '', '') end
for _, set in ipairs({indexes, names}) do call('ZADD', set, 0, '') end
call('XADD', feed, '0-1', 'keys', '')
return 1
