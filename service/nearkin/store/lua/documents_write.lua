#!lua
-- args: name, uuid (if it is new or swapped), batches (drafted), settings (those that the documents were read under),
-- replace_all, note (given back), token, expected, lease, idempotency, answers_late; and either `looked_up` or, as the
-- payload, the ids' fingerprints. A second payload that is not empty is the one batch's content, which is not drafted.
-- With `group`, the documents are those of several requests: a list of their `rows`, `idempotency` and generated `ids`.
-- The answer then lists theirs. If one is a repetition, nothing is stored, and the answer has the `repetitions`' places.
local early_answer = outdated(args.name) or replay() or hindrance_to_write()
if early_answer then return early_answer end
local repetitions = {}
for place, write in ipairs(args.group or {}) do
  repetitions[#repetitions + 1] = write.idempotency and replay(write.idempotency) and place - 1 or nil
end
if #repetitions > 0 then return answer({repetitions = repetitions}) end
local name = key('collection', args.name)
for field, value in pairs(args.settings) do
  local stored = redis.call('HGET', name, field)
  -- The first upload settles text fields that have `*` among them.
  local is_open = not stored or stored == 'null' or (field == 'text_fields' and string.find(stored, '"*"', 1, true))
  if not is_open and stored ~= value and not args.replace_all then return refuse('changed') end
end
if not args.replace_all and would_change_ids(args.settings.id_field) then return refuse('changed') end
if ARGV[3] and ARGV[3] ~= '' then redis.call('HSET', key('blob', args.batches[1].blob), 0, ARGV[3]) end
if not all_drafted(args.batches) then return refuse('undrafted') end

local before_write = redis.call('HMGET', name, 'stamp', 'sequence', 'documents')
if not create_collection(args.name, args.uuid) and args.replace_all then
  drop_documents(redis.call('HGET', name, 'uuid'))
  redis.call('HSET', name, 'uuid', args.uuid)
  redis.call('HINCRBY', name, 'sequence', 1)
end
redis.call('HSET', name, 'updated_at', now)
set_fields(name, args.settings)

local uuid = redis.call('HGET', name, 'uuid')
local index, written, replaced, replaces = id_index(args.name), 0, 0, {}
for _, batch in ipairs(args.batches) do
  local before, dead = tonumber(redis.call('HGET', name, 'sequence')), {}
  for row = 1, args.looked_up and 0 or batch.rows do
    local fingerprint = fingerprint_at(written + row)
    replaces[written + row] = sequence_of(index, fingerprint)
    dead[#dead + 1] = replaces[written + row]
    redis.call('HSET', index.recent, fingerprint, before + row)
  end
  append_batch(uuid, batch, dead)
  written, replaced = written + batch.rows, replaced + #dead
end
if args.looked_up then replaced = apply_looked_up(uuid) end
stamp_write(args.name, args.token)
local documents = redis.call('HINCRBY', name, 'documents', written - replaced)
if args.answers_late and before_write[1] then -- see live/indexes.py
  local after = redis.call('HMGET', name, 'stamp', 'sequence')
  local late = {first = before_write[2] + 1, last = tonumber(after[2]), stamp_before = before_write[1], stamp = after[1]}
  redis.call('HSET', name, 'unanswered', cjson.encode(late))
end
if args.group then
  local answers, done, count = {}, 0, tonumber(before_write[3] or 0)
  for place, write in ipairs(args.group) do
    local added = 0
    for row = done + 1, done + write.rows do added = added + (replaces[row] and 0 or 1) end
    done, count = done + write.rows, count + added
    answers[place] = remember({added = added, replaced = write.rows - added, documents = count, ids = write.ids}, write.idempotency)
  end
  return '{"answers":[' .. table.concat(answers, ',') .. ']}'
end
return remember({added = written - replaced, replaced = replaced, documents = documents, note = args.note})
