#!lua
-- args: name, uuid (if it is new or swapped), batches (staged, each with `ids`), settings (those that the
-- documents were read under), replace_all, note (given back), expected, lease, idempotency
local early_answer = replay() or hindrance_to_write()
if early_answer then return early_answer end
local name = key('collection', args.name)
for field, value in pairs(args.settings) do
  local stored = redis.call('HGET', name, field)
  -- The first upload settles text fields that have `*` among them.
  local is_open = not stored or stored == 'null' or (field == 'text_fields' and string.find(stored, '"*"', 1, true))
  if not is_open and stored ~= value and not args.replace_all then return refuse('changed') end
end
if not args.replace_all and would_change_ids(args.settings.id_field) then return refuse('changed') end
if not all_staged(args.batches) then return refuse('unstaged') end

if not create_collection(args.name, args.uuid) and args.replace_all then
  drop_documents(redis.call('HGET', name, 'uuid'))
  redis.call('HSET', name, 'uuid', args.uuid)
  redis.call('HINCRBY', name, 'sequence', 1)
end
redis.call('HSET', name, 'updated_at', now)
set_fields(name, args.settings)

local uuid = redis.call('HGET', name, 'uuid')
local index, added, replaced = key('ids', uuid), 0, 0
local was_empty = redis.call('EXISTS', index) == 0
for _, batch in ipairs(args.batches) do
  local ids = cmsgpack.unpack(redis.call('HGET', key('blob', batch.blob), 'ids'))
  redis.call('HDEL', key('blob', batch.blob), 'ids')
  local before, dead = tonumber(redis.call('HGET', name, 'sequence')), {}
  for start = 1, #ids, 1000 do -- Lua's stack takes only so many arguments
    local stop, entries = math.min(start + 999, #ids), {}
    for _, sequence in ipairs(was_empty and {} or redis.call('HMGET', index, unpack(ids, start, stop))) do
      if sequence then dead[#dead + 1] = tonumber(sequence) end
    end
    for place = start, stop do
      entries[#entries + 1] = ids[place]
      entries[#entries + 1] = before + place
    end
    redis.call('HSET', index, unpack(entries))
  end
  append_batch(args.name, uuid, batch, dead)
  added, replaced = added + #ids - #dead, replaced + #dead
end
return remember({added = added, replaced = replaced, documents = redis.call('HLEN', index), note = args.note})
