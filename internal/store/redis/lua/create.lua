-- Makes a store where there is none. Arguments: the format, the site, and the id of a restore or nothing.
if call('EXISTS', unpack(KEYS)) > 0 then return 0 end
call('HSET', meta, 'format', ARGV[1], 'site', ARGV[2], 'restoring', ARGV[3], 'position', 0)
for _, hash in ipairs({records, counters, leases, writers}) do call('HSET', hash, '', '') end
for _, set in ipairs({indexes, names}) do call('ZADD', set, 0, '') end
call('XADD', feed, '0-1', 'keys', '')
return 1
