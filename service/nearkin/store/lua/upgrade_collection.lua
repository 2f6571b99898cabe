#!lua flags=allow-oom
-- args: name, uuid, runs (drafted), documents. Nothing can write to a collection that awaits this.
local name = key('collection', args.name)
if not outdated(args.name) or redis.call('HGET', name, 'uuid') ~= args.uuid then return answer({}) end
if not all_drafted(cjson.decode(args.runs)) then return refuse('undrafted') end
set_runs(args.name, args.runs)
redis.call('HSET', name, 'documents', args.documents)
redis.call('HDEL', name, 'epoch')
redis.call('UNLINK', key('ids', args.uuid))
stamp_write(args.name, args.uuid)
redis.call('SADD', key('untidy'), args.name) -- which moves its batches to the storage
return answer({})
