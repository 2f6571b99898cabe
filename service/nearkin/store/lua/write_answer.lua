#!lua flags=allow-oom
-- args: name, stamp (of a large write that is about to be answered). From now on, lookups must see that write.
local name = key('collection', args.name)
local late = redis.call('HGET', name, 'unanswered')
if late and cjson.decode(late).stamp == args.stamp then redis.call('HDEL', name, 'unanswered') end
return answer({})
