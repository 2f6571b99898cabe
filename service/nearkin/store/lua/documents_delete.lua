#!lua flags=allow-oom
-- args: name, ids, blob (a new id, for the batch that records the deletion), expected, lease, idempotency
local early_answer = replay() or hindrance_to_write()
if early_answer then return early_answer end
local uuid = redis.call('HGET', key('collection', args.name), 'uuid')
if not uuid then return answer({}) end
local dead = {}
for _, id in ipairs(args.ids) do
  dead[#dead + 1] = tonumber(redis.call('HGET', key('ids', uuid), id))
  redis.call('HDEL', key('ids', uuid), id)
end
if #dead > 0 then append_batch(args.name, uuid, {blob = args.blob, chunks = 0, rows = 0, bytes = 0}, dead) end
return remember({deleted = #dead, documents = redis.call('HLEN', key('ids', uuid))})
