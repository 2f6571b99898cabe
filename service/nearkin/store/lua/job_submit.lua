#!lua
-- args: id, fields, patience, idempotency; `drafted` (the lists `batches` and `against`, if they were uploaded);
-- `collection` or `from_job` in place of the first; `against` or `model` (names);
-- most_queued, lanes, and the size in bytes up to which it is `small`
-- text_fields (each collection's, as they were when the job was checked)
-- The job holds every blob that it will read, so that later writes and deletions cannot reach it.
local first_answer = replay()
if first_answer then return first_answer end

if redis.call('ZCARD', key('jobs-due')) >= args.most_queued then return refuse('queue') end

local inputs = args.drafted
for _, batches in pairs(inputs) do
  if not all_drafted(cjson.decode(batches)) then return refuse('undrafted') end
end
if args.from_job then
  local earlier = redis.call('HMGET', key('job', args.from_job), 'batches', 'expires_at')
  if not earlier[1] or (earlier[2] and tonumber(earlier[2]) <= now) then return refuse('job') end
  inputs.batches = earlier[1]
end
for field, name in pairs({batches = args.collection, against = args.against}) do
  local uuid = redis.call('HGET', key('collection', name), 'uuid')
  if not uuid then return refuse('changed') end
  if outdated(name) then return outdated(name) end
  if not has_documents(name) then return refuse('changed') end -- it was emptied meanwhile
  local checked = args.text_fields[name]
  if type(checked) == 'string' and checked ~= redis.call('HGET', key('collection', name), 'text_fields') then
    return refuse('changed')
  end
  inputs[field] = batches_of(uuid)
end
if args.model then
  local model = record_at(key('model', args.model))
  if not model then return refuse('changed') end
  inputs.model = cjson.encode(model)
end

local blobs, size = blobs_of(inputs), 0
for _, blob in ipairs(blobs) do size = size + (blob.bytes or 0) end
inputs.queue = size <= args.small and args.lanes.small or args.lanes.large

stamp_format()
hold(blobs)
if lists_dead(blobs) then erase_later('job', args.id) end
set_fields(key('job', args.id), inputs)
set_fields(key('job', args.id), args.fields)
redis.call('HSET', key('job', args.id), 'status', 'queued', 'created_at', now, 'sent_at', now)
redis.call('ZADD', key('jobs'), redis.call('HINCRBY', key('dispatch'), 'jobs', 1), args.id)
redis.call('ZADD', key('jobs-due'), now + args.patience, args.id)
return remember({id = args.id, queue = inputs.queue})
