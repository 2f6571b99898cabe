#!lua
-- args: kind ('job', 'model' or 'collection'), name, record, and a collection's `batches`. Its blobs are staged.
local name, record = key(args.kind, args.name), args.record
local refs = args.batches or (args.kind == 'model' and {cjson.decode(record.part)}) or blobs_of(record)
for _, ref in ipairs(refs) do
  if redis.call('EXISTS', key('blob', ref.blob)) == 0 then return refuse('unstaged') end
end
stamp_format()
hold(refs)
set_fields(name, record)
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
  for _, batch in ipairs(args.batches or {}) do
    redis.call('ZADD', key('batches', record.uuid), batch.last, cjson.encode(batch))
  end
  redis.call('PERSIST', key('ids', record.uuid or ''))
end
return answer({})
