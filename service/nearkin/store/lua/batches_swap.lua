#!lua flags=allow-oom
-- args: name, uuid, old (adjacent batches), new (drafted or held), seen_horizon, and `horizon` to move that.
-- Does nothing if another process was quicker.
local name, index = key('collection', args.name), key('batches', args.uuid)
local first, last = args.old[1].first, args.old[#args.old].last
local current = redis.call('ZRANGEBYSCORE', index, first, last)
local is_as_seen = #current == #args.old and tonumber(redis.call('HGET', name, 'horizon') or 0) == args.seen_horizon
for place, batch in ipairs(current) do
  is_as_seen = is_as_seen and cjson.decode(batch).blob == args.old[place].blob
end
if not is_as_seen or not all_drafted(args.new) then return answer({swapped = false}) end
redis.call('ZREMRANGEBYSCORE', index, first, last)
hold(args.new)
for _, batch in ipairs(args.new) do redis.call('ZADD', index, batch.last, cjson.encode(batch)) end
release_without_erasing(args.old)
if args.horizon then redis.call('HSET', name, 'horizon', args.horizon) end
return answer({swapped = true})
