#!lua flags=no-writes
local memory = redis.call('INFO', 'memory')
local function bytes(name) return tonumber(string.match(memory, '\n' .. name .. ':(%d+)')) end
return answer({used = bytes('used_memory'), most = bytes('maxmemory')})
