#!lua flags=allow-oom
-- args: name, blob (a new id, for the batch that records the deletion), token, expected, lease, idempotency;
-- and either `looked_up` or, as the payload, the ids' fingerprints
local early_answer = outdated(args.name) or replay() or hindrance_to_write()
if early_answer then return early_answer end
local uuid = redis.call('HGET', key('collection', args.name), 'uuid')
if not uuid then return answer({}) end
local deleted
if args.looked_up then
  deleted = apply_looked_up(uuid)
else
  local index, dead = id_index(args.name), {}
  for place = 1, #payload / FINGERPRINT_BYTES do
    local sequence = sequence_of(index, fingerprint_at(place))
    if sequence then
      dead[#dead + 1] = sequence
      redis.call('HSET', index.recent, fingerprint_at(place), 0)
    end
  end
  if #dead > 0 then append_batch(uuid, {blob = args.blob, chunks = 0, rows = 0, bytes = 0}, dead) end
  deleted = #dead
end
if deleted > 0 then stamp_write(args.name, args.token) end
return remember({deleted = deleted, documents = redis.call('HINCRBY', key('collection', args.name), 'documents', 0 - deleted)})
