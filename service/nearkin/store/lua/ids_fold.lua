#!lua flags=allow-oom
-- args: name, uuid, was (the runs as they were read), runs (drafted); payload: the recent entries that they now hold
local name = key('collection', args.name)
local stored = redis.call('HMGET', name, 'uuid', 'runs')
if stored[1] ~= args.uuid or stored[2] ~= args.was or not all_drafted(cjson.decode(args.runs)) then return answer({}) end
local recent, sequences = key('recent-ids', args.uuid), {}
for at = 1, #payload, FINGERPRINT_BYTES + 8 do
  local fingerprint, sequence = struct.unpack('<c' .. FINGERPRINT_BYTES .. 'i8', payload, at)
  -- A large write has taken the recent ids. If it deleted them all, it left the list of runs as it was.
  if redis.call('HEXISTS', recent, fingerprint) == 0 then return answer({}) end
  sequences[fingerprint] = sequence
end
set_runs(args.name, args.runs)
for fingerprint, sequence in pairs(sequences) do
  if tonumber(redis.call('HGET', recent, fingerprint)) == sequence then redis.call('HDEL', recent, fingerprint) end
end
redis.call('SADD', key('untidy'), args.name)
return answer({})
