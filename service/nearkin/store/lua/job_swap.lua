#!lua flags=allow-oom
-- args: id, side ('batches' or 'against'), old and new (lists of batches with the same living documents)
local name, new = key('job', args.id), cjson.decode(args.new)
if redis.call('HGET', name, args.side) ~= args.old then return answer({}) end
if not all_drafted(new) then return refuse('undrafted') end
hold(new)
release(cjson.decode(args.old))
redis.call('HSET', name, args.side, args.new)
return answer({})
