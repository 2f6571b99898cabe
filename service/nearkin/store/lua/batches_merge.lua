#!lua flags=allow-oom
-- args: uuid, old (adjacent batches), merged (staged). Does nothing if another process was quicker.
local index = key('batches', args.uuid)
local current = redis.call('ZRANGEBYSCORE', index, args.merged.first, args.merged.last)
if #current ~= #args.old or not all_staged({args.merged}) then return answer({}) end
for place, batch in ipairs(current) do
  if cjson.decode(batch).blob ~= args.old[place].blob then return answer({}) end
end
redis.call('ZREMRANGEBYSCORE', index, args.merged.first, args.merged.last)
hold({args.merged})
redis.call('ZADD', index, args.merged.last, cjson.encode(args.merged))
release(args.old)
return answer({})
