-- Applies a group of changes once, and returns their outcomes, 8 bytes each.
-- Arguments: the site, the writer, the group's number, the feed's length, and then each change as commit.go writes it.
-- All is worked out before anything is written, since Redis undoes nothing when a script fails.
local APPLIED, CONFLICTED, FENCED, FIRST_FULL = 0, -1, -2, -3
local ZERO, ANY_VERSION = string.rep('\0', 8), string.rep('\255', 8)
local WORD, DAY = 2 ^ 32, 86400e6
local pack, sub = struct.pack, string.sub

local state = call('HMGET', meta, 'site', 'position', 'floor', 'snapshot_until')
if state[1] ~= ARGV[1] or call('EXISTS', records, indexes, counters, names, leases, feed, writers) < 7 then return lost() end
local writer, sequence, position, floor = ARGV[2], tonumber(ARGV[3]), tonumber(state[2]), tonumber(state[3])

local last = call('HGET', writers, writer)
if last then
  local lastSequence = struct.unpack('>I8', last)
  if sequence < lastSequence then return redis.error_reply('STALE a later group has been applied') end
  if sequence == lastSequence then
    call('HSET', writers, writer, last) -- a write, for WAIT to wait for
    return sub(last, 17)
  end
end

-- A view is a hash as the group sees it. A missing value is false.
local function view(key) return {key = key, before = {}, after = {}} end
local recordView, counterView, leaseView = view(records), view(counters), view(leases)
local indexed, written = {}, {}

local function before(hash, name)
  if hash.before[name] == nil then hash.before[name] = call('HGET', hash.key, name) end
  return hash.before[name]
end

local function get(hash, name)
  local value = hash.after[name]
  if value == nil then return before(hash, name) end
  return value
end

local function head(hash, name) return sub(get(hash, name) or ZERO, 1, 8) end

-- Counters are added in halves, since Lua's numbers hold only 53 bits.
local function add(a, b)
  local aHigh, aLow = struct.unpack('>I4I4', a)
  local bHigh, bLow = struct.unpack('>I4I4', b)
  local low = aLow + bLow
  return pack('>I4I4', (aHigh + bHigh + math.floor(low / WORD)) % WORD, low % WORD)
end

local function exceeds(a, b)
  local aHigh, aLow = struct.unpack('>i4I4', a)
  local bHigh, bLow = struct.unpack('>i4I4', b)
  return aHigh > bHigh or (aHigh == bHigh and aLow > bLow)
end

-- batch and lease take the place of their first argument, and return the outcome and the place after their last.
local function batch(at)
  local leasesAt = at + 5
  local writesAt = leasesAt + 2 * ARGV[at]
  local countsAt = writesAt + 4 * ARGV[at + 1]
  local unindexAt = countsAt + 2 * ARGV[at + 2]
  local indexAt = unindexAt + ARGV[at + 3]
  local past = indexAt + ARGV[at + 4]

  for i = leasesAt, writesAt - 1, 2 do
    if head(leaseView, ARGV[i]) ~= ARGV[i + 1] then return FENCED, past end
  end
  for i = writesAt, countsAt - 1, 4 do
    if ARGV[i + 1] ~= ANY_VERSION and head(recordView, ARGV[i]) ~= ARGV[i + 1] then return CONFLICTED, past end
  end
  local sums = {}
  for i = countsAt, unindexAt - 1, 2 do
    local name, amounts = ARGV[i], ARGV[i + 1]
    sums[name] = add(sums[name] or get(counterView, name) or ZERO, amounts)
    if #amounts > 8 and exceeds(sums[name], sub(amounts, 9)) then return FIRST_FULL - (i - countsAt) / 2, past end
  end

  for i = writesAt, countsAt - 1, 4 do
    position = position + 1
    recordView.after[ARGV[i]] = ARGV[i + 2] == 'set' and pack('>I8', position) .. ARGV[i + 3]
    written[#written + 1] = pack('>I4', #ARGV[i]) .. ARGV[i]
  end
  for name, sum in pairs(sums) do counterView.after[name] = sum ~= ZERO and sum end
  for i = unindexAt, past - 1 do indexed[ARGV[i]] = i >= indexAt end
  return APPLIED, past
end

local function lease(at)
  local name, holder = ARGV[at], ARGV[at + 1]
  local held = get(leaseView, name)
  local fence, expiry = struct.unpack('>I8i8', held or ZERO .. ZERO)
  if not held or sub(held, 17) ~= holder then
    if now < expiry then return FENCED, at + 3 end
    fence = math.max(fence, floor) + 1
  end
  leaseView.after[name] = pack('>I8i8', fence, now + ARGV[at + 2]) .. holder
  return fence, at + 3
end

local outcomes, at, count = {}, 5, #ARGV
while at <= count do
  local outcome
  outcome, at = (ARGV[at] == 'batch' and batch or lease)(at + 1)
  outcomes[#outcomes + 1] = pack('>i8', outcome)
end
outcomes = table.concat(outcomes)

-- inParts keeps within what unpack can take.
local function inParts(command, key, arguments)
  for first = 1, #arguments, 1000 do
    call(command, key, unpack(arguments, first, math.min(first + 999, #arguments)))
  end
end

local function writeHash(hash)
  local set, deleted, n = {}, {}, 0
  for name, value in pairs(hash.after) do
    if value then
      set[n + 1], set[n + 2], n = name, value, n + 2
    else
      deleted[#deleted + 1] = name
    end
  end
  inParts('HSET', hash.key, set)
  inParts('HDEL', hash.key, deleted)
end

local function writeSet(key, members)
  local added, removed, n = {}, {}, 0
  for member, present in pairs(members) do
    if present then
      added[n + 1], added[n + 2], n = '0', member, n + 2
    else
      removed[#removed + 1] = member
    end
  end
  inParts('ZADD', key, added)
  inParts('ZREM', key, removed)
end

-- A snapshot that is being read needs what each thing was before its first change. Nothing is the empty string.
if state[4] and now < tonumber(state[4]) then
  for name in pairs(recordView.after) do call('HSETNX', undo, 'r' .. name, before(recordView, name) or '') end
  for name in pairs(counterView.after) do call('HSETNX', undo, 'c' .. name, before(counterView, name) or '') end
  for member in pairs(indexed) do call('HSETNX', undo, 'i' .. member, call('ZSCORE', indexes, member) or '') end
elseif state[4] then
  call('HDEL', meta, 'snapshot', 'snapshot_until')
  call('UNLINK', undo)
end

-- A new writer clears away those that have been silent for longer than any request can be under way.
if not last then
  local all = call('HGETALL', writers)
  for i = 1, #all, 2 do
    if #all[i + 1] >= 16 and struct.unpack('>I8', all[i + 1], 9) < now - DAY then call('HDEL', writers, all[i]) end
  end
end

local named = {}
for name, value in pairs(counterView.after) do
  if (not value) ~= (not counterView.before[name]) then named[name] = value end
end
if #written > 0 then
  call('XADD', feed, 'MINID', decimal(position - ARGV[4]), decimal(position) .. '-0', 'keys', table.concat(written))
  call('HSET', meta, 'position', decimal(position))
end
writeHash(recordView)
writeHash(counterView)
writeHash(leaseView)
writeSet(indexes, indexed)
writeSet(names, named)
call('HSET', writers, writer, pack('>I8I8', sequence, now) .. outcomes)
return outcomes
