#!lua
-- args: kind ('job', 'model' or 'collection'), name, record, and a collection's `batches` and `runs`, all drafted
local name, record = key(args.kind, args.name), args.record
local refs = args.batches or (args.kind == 'model' and {cjson.decode(record.part)}) or blobs_of(record)
if not (all_drafted(refs) and all_drafted(cjson.decode(args.runs or '[]'))) then return refuse('undrafted') end
stamp_format()
hold(refs)
set_fields(name, record)
if lists_dead(refs) then erase_later(args.kind, args.name) end
if args.kind == 'job' then
  redis.call('ZADD', key('jobs'), redis.call('HINCRBY', key('dispatch'), 'jobs', 1), args.name)
  if record.expires_at then
    redis.call('ZADD', key('jobs-expiring'), record.expires_at, args.name)
  else
    redis.call('HSET', name, 'status', 'queued', 'attempts', 0, 'progress', 0)
    redis.call('ZADD', key('jobs-due'), now, args.name)
  end
else
  redis.call('ZADD', key(args.kind .. 's'), 0, args.name)
end
if args.kind == 'collection' then
  for _, batch in ipairs(args.batches) do redis.call('ZADD', key('batches', record.uuid), batch.last, cjson.encode(batch)) end
  set_runs(args.name, args.runs)
  stamp_write(args.name, record.uuid)
  redis.call('SADD', key('untidy'), args.name)
end
return answer({})
