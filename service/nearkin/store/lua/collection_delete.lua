#!lua flags=allow-oom
-- args: name
local uuid = redis.call('HGET', key('collection', args.name), 'uuid')
if not uuid then return answer({found = false}) end
drop_documents(uuid)
redis.call('UNLINK', key('collection', args.name), key('stamps', args.name))
redis.call('ZREM', key('collections'), args.name)
return answer({found = true})
