#!lua
-- args: id, fields, patience, idempotency, and either `batches` (staged) or `collection`
local first_answer = replay()
if first_answer then return first_answer end

local batches = args.batches
if args.collection then
  local uuid = redis.call('HGET', key('collection', args.collection), 'uuid')
  if not uuid then return refuse('changed') end
  batches = batches_of(uuid)
elseif not all_staged(cjson.decode(batches)) then
  return refuse('unstaged')
end

stamp_format()
hold(cjson.decode(batches))
set_fields(key('job', args.id), args.fields)
redis.call('HSET', key('job', args.id), 'status', 'queued', 'batches', batches, 'created_at', now, 'sent_at', now)
redis.call('ZADD', key('jobs'), redis.call('HINCRBY', key('dispatch'), 'jobs', 1), args.id)
redis.call('ZADD', key('jobs-due'), now + args.patience, args.id)
return remember({id = args.id})
