-- Stands before every script. A script takes one JSON object, `args`, and bytes, `payload`. It answers with an object.
-- Scripts build their own keys, all under `nearkin:`, so they need one server and not a cluster.
-- None calls INFO or CONFIG, which managed servers forbid in scripts.
-- A worker sends a script again if it hears no reply, so each script that workers run must bear running twice.
--
--   format                 string  the version of this layout
--   storage                string  the name of the store's folder in the storage, if it has one
--   storage-turn           string  keeps other workers from listing that folder again too soon
--   blob:ID                hash    immutable bytes in the fields 0, 1, ..., or else `filed`; `holders`, a count;
--                                  a batch's list of the dead as `dead`, or as `dead:START` for a batch in a file
--   garbage:ID             string  when a file was first seen to have no key
--   collections            zset    names
--   collection:NAME        hash    settings, `uuid`, `sequence`, `documents`, `runs`, `stamp`, `horizon`, `last_death`,
--                                  and a large write that is `unanswered`
--   batches:UUID           zset    a collection's batches, by their last sequence
--   recent-ids:UUID        hash    an id's fingerprint -> its sequence, or 0: see ids.py
--   stamps:NAME            string  the tokens of a collection's last writes, in a ring
--   quotations:NAME        zset    idempotency keys whose answers quote a collection's documents, by time
--   write-lease:NAME       string  held by a writer that was overtaken, while it tries again
--   untidy                 set     collections that were written to since they were last merged
--   pins                   zset    ids, by deadline
--   pin:ID                 string  a list of batches that a download holds
--   erasures-wanted:KIND   zset    collections, jobs and Redis's own file, by how long they have held deleted text
--   erasures               zset    those that a worker is erasing, by deadline
--   rewritten:HASH         string  what some batches became without some dead rows, for their other holders
--   models                 zset    names
--   model:NAME             hash    `about`, and as `part` the blob with its arrays
--   jobs                   zset    ids, by number
--   job:ID                 hash    the record
--   jobs-ended             stream  the latest jobs to end, which wakes whoever waits for them
--   job-expired:ID         string  what is left of an expired job
--   jobs-due               zset    unfinished jobs, by when the sweeper should look at them
--   jobs-expiring          zset    finished jobs, by when they expire
--   dispatch               hash    counters, and when the sweeper last ran
--   idempotency:HASH       hash    a request's fingerprint and its answer
--   jobs-open              set     running jobs whose stages other workers may help with
--   job-stage:ID           hash    a shared job's current `stage`, each taker's `lease:TOKEN` and `worker:TOKEN`,
--                                  the partition that it has `taken:TOKEN THREAD`, and each `invited:WORKER`
--   job-waiting:ID         list    the numbers of that stage's partitions that nobody has
--   job-partials:ID        hash    each stage's plan by its name, and each result by `NAME NUMBER`: see packing.py
--   job-blobs:ID           set     the blobs that those refer to, and hold
--   job-changed:ID         stream  wakes the takers when a stage opens or is done
--   webhooks-due           zset    ended jobs, by when their webhook is next tried
--   workers                zset    names, by when they count as gone
--   counters               hash    for /metrics
--   queue:*                list    Celery's messages

local FORMAT = '2'
local FINGERPRINT_BYTES, TOKEN_BYTES, REMEMBERED_WRITES = 12, 8, 65536
local DAY = 24 * 3600 * 1000
local args, payload = cjson.decode(ARGV[1]), ARGV[2]

local function key(...) return 'nearkin:' .. table.concat({...}, ':') end
local function answer(value) return cjson.encode(value) end
local function refuse(reason) return answer({refusal = reason}) end

local stored_format = redis.call('GET', key('format'))
if stored_format == '1' and not args.upgrading then return refuse('outdated') end
if stored_format and stored_format ~= '1' and stored_format ~= FORMAT then return refuse('format') end
local function stamp_format() if not stored_format then redis.call('SET', key('format'), FORMAT) end end

-- Every deadline is on the server's clock, in milliseconds.
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function record_at(name)
  local flat, record = redis.call('HGETALL', name), {}
  for i = 1, #flat, 2 do record[flat[i]] = flat[i + 1] end
  return #flat > 0 and record or nil
end

local function set_fields(name, fields)
  for field, value in pairs(fields) do redis.call('HSET', name, field, value) end
end

-- See erasure.py. The first mark sets the time, so that a stream of deletions cannot put the erasure off.
local function erase_later(kind, name) redis.call('ZADD', key('erasures-wanted', kind), 'NX', now, name or '') end

local function dead_field(batch) return batch.start and 'dead:' .. batch.start or 'dead' end

local function lists_dead(batches)
  for _, batch in ipairs(batches) do
    if (batch.dead or 0) > 0 then return true end
  end
  return false
end

-- A blob is written aside with a time to live. It stays once something holds it, and goes with its last holder.
local function all_drafted(refs)
  for _, ref in ipairs(refs) do
    local name = key('blob', ref.blob)
    local function lacks(field) return redis.call('HEXISTS', name, field) == 0 end
    if (ref.start and lacks('filed')) or (lists_dead({ref}) and lacks(dead_field(ref))) then return false end
    if ref.chunks > 0 then -- they are counted, since a run of ids has thousands
      local others = redis.call('HEXISTS', name, 'holders') + redis.call('HEXISTS', name, 'dead')
      if redis.call('HLEN', name) - others < ref.chunks then return false end
    end
  end
  return true
end

local function hold(refs)
  for _, ref in ipairs(refs) do
    if redis.call('HINCRBY', key('blob', ref.blob), 'holders', 1) == 1 then
      redis.call('PERSIST', key('blob', ref.blob))
    end
  end
end

-- For blobs whose content lives on in others, so that nothing needs erasing. Says whether it freed any.
local function release_without_erasing(refs)
  local has_freed = false
  for _, ref in ipairs(refs) do
    if redis.call('HINCRBY', key('blob', ref.blob), 'holders', -1) <= 0 then
      redis.call('UNLINK', key('blob', ref.blob))
      has_freed = true
    end
  end
  return has_freed
end

-- The text of a blob that is freed stays in the append-only file until that is rewritten.
local function release(refs)
  if release_without_erasing(refs) then erase_later('redis') end
end

local function unpin(pin)
  redis.call('ZREM', key('pins'), pin)
  release(cjson.decode(redis.call('GETDEL', key('pin', pin)) or '[]'))
end

local function batches_of(uuid, after)
  local members = redis.call('ZRANGEBYSCORE', key('batches', uuid), after and '(' .. after or '-inf', '+inf')
  return '[' .. table.concat(members, ',') .. ']'
end

-- The first answer to a request with this idempotency key, or a refusal, or nothing.
local function replay(idempotency)
  idempotency = idempotency or args.idempotency
  local first = idempotency and record_at(key('idempotency', idempotency.key))
  if not first then return nil end
  if first.fingerprint ~= idempotency.fingerprint then return refuse('idempotency') end
  return '{"repeated":true,' .. string.sub(first.answer, 2)
end

local function remember(value, idempotency)
  idempotency = idempotency or args.idempotency
  if idempotency then
    local name = key('idempotency', idempotency.key)
    redis.call('HSET', name, 'fingerprint', idempotency.fingerprint, 'answer', answer(value))
    redis.call('PEXPIRE', name, DAY)
    if string.find(value.note or '', '"a_text":', 1, true) then
      local quotations = key('quotations', args.name)
      redis.call('ZREMRANGEBYSCORE', quotations, '-inf', now - DAY)
      redis.call('ZADD', quotations, now, idempotency.key)
      redis.call('PEXPIRE', quotations, DAY)
    end
  end
  return answer(value)
end

local function wake_waiters(id)
  redis.call('XADD', key('jobs-ended'), 'MAXLEN', '~', 1000, '*', 'id', id)
  redis.call('PEXPIRE', key('jobs-ended'), 10000)
end

local function wake_takers(id)
  redis.call('XADD', key('job-changed', id), 'MAXLEN', 1, '*', 'changed', 1)
  redis.call('PEXPIRE', key('job-changed', id), 10000)
end

local function hold_for_stages(id, refs)
  if not all_drafted(refs) then return false end
  for _, ref in ipairs(refs) do
    if redis.call('SADD', key('job-blobs', id), ref.blob) == 1 then hold({ref}) end
  end
  return true
end

-- Lets a taker's partitions wait again, before the others.
local function return_partitions(id, token)
  local name = key('job-stage', id)
  local board = record_at(name) or {}
  for field, partition in pairs(board) do
    if string.find(field, '^taken:' .. token .. ' ') then
      local stage, number = string.match(partition, '^(.*) (%d+)$')
      if stage == board.stage then redis.call('LPUSH', key('job-waiting', id), number) end
      redis.call('HDEL', name, field)
      wake_takers(id)
    end
  end
end

-- Ends a taker's lease. If it `may_return`, its worker is invited again.
local function dismiss_taker(id, token, may_return)
  return_partitions(id, token)
  local name = key('job-stage', id)
  local worker = may_return and redis.call('HGET', name, 'worker:' .. token) or ''
  redis.call('HDEL', name, 'lease:' .. token, 'worker:' .. token, 'invited:' .. worker)
end

local function clear_stages(id)
  for _, blob in ipairs(redis.call('SMEMBERS', key('job-blobs', id))) do release({{blob = blob}}) end
  redis.call('SREM', key('jobs-open'), id)
  if redis.call('UNLINK', key('job-stage', id), key('job-waiting', id), key('job-partials', id), key('job-blobs', id)) > 0 then
    wake_takers(id)
    erase_later('redis')
  end
end

-- In the buckets of store/metrics.py.
local function count_job(id, status, error)
  local job = redis.call('HMGET', key('job', id), 'type', 'created_at')
  local seconds = math.max(now - job[2], 1) / 1000
  local bucket = math.min(math.ceil(math.log(seconds) / math.log(2)) + 12, 27)
  local code = error and cjson.decode(error).code or ''
  redis.call('HINCRBY', key('counters'), table.concat({'ended', job[1], status, code}, ' '), 1)
  redis.call('HINCRBY', key('counters'), 'job ' .. job[1] .. ' ' .. bucket, 1)
  redis.call('HINCRBYFLOAT', key('counters'), 'job ' .. job[1] .. ' sum', seconds)
end

local function end_job(id, status, fields)
  local expires_at = now + redis.call('HGET', key('job', id), 'ttl')
  redis.call('HSET', key('job', id), 'status', status, 'finished_at', now, 'expires_at', expires_at)
  set_fields(key('job', id), fields)
  redis.call('ZREM', key('jobs-due'), id)
  redis.call('ZADD', key('jobs-expiring'), expires_at, id)
  if redis.call('HEXISTS', key('job', id), 'has_webhook') == 1 then redis.call('ZADD', key('webhooks-due'), now, id) end
  clear_stages(id)
  count_job(id, status, fields.error)
  wake_waiters(id)
end

local function blobs_of(job)
  local refs = cjson.decode(job.batches)
  for _, batch in ipairs(cjson.decode(job.against or '[]')) do refs[#refs + 1] = batch end
  if job.model then refs[#refs + 1] = cjson.decode(cjson.decode(job.model).part) end
  for _, table_refs in pairs(cjson.decode(job.tables or '{}')) do
    for _, ref in ipairs(table_refs) do refs[#refs + 1] = ref end
  end
  return refs
end

local function remove_model(name)
  local part = redis.call('HGET', key('model', name), 'part')
  if not part then return false end
  release({cjson.decode(part)})
  redis.call('UNLINK', key('model', name))
  erase_later('redis')
  redis.call('ZREM', key('models'), name)
  return true
end

local function remove_job(id)
  local job = record_at(key('job', id))
  for _, index in ipairs({'jobs', 'jobs-due', 'jobs-expiring', 'webhooks-due'}) do redis.call('ZREM', key(index), id) end
  if not job then return end
  release(blobs_of(job))
  clear_stages(id)
  redis.call('UNLINK', key('job', id))
  erase_later('redis')
end

-- The fencing token: only the latest claim of a running job may renew or finish it.
local function holds_lease()
  local job = redis.call('HMGET', key('job', args.id), 'status', 'token')
  return job[1] == 'running' and job[2] == args.token
end

-- A refusal, if the collection is still as format 1 left it: see migration.py.
local function outdated(name)
  local stored = redis.call('HMGET', key('collection', name), 'uuid', 'stamp')
  if stored[1] and not stored[2] then return answer({refusal = 'outdated', collection = name}) end
end

-- A stamp is a write's number and a random token. It tells a write that Redis lost from the one that took its place.
local function place_in_ring(number) return number % REMEMBERED_WRITES * TOKEN_BYTES end

local function stamp_write(name, random)
  local last = redis.call('HGET', key('collection', name), 'stamp')
  local number, token = last and string.match(last, '^%d+') + 1 or 0, string.sub(random, 1, TOKEN_BYTES)
  redis.call('SETRANGE', key('stamps', name), place_in_ring(number), token)
  redis.call('HSET', key('collection', name), 'stamp', number .. '.' .. token)
end

local function remembers_write(name, stamp)
  local number, token = string.match(stamp, '^(%d+)%.(.*)')
  local start = place_in_ring(number)
  return redis.call('GETRANGE', key('stamps', name), start, start + TOKEN_BYTES - 1) == token
end

local function create_collection(name, uuid)
  if redis.call('EXISTS', key('collection', name)) == 1 then return false end
  stamp_format()
  set_fields(key('collection', name), {uuid = uuid, sequence = 0, documents = 0, runs = '[]', created_at = now})
  stamp_write(name, uuid)
  redis.call('ZADD', key('collections'), 0, name)
  return true
end

local function read_collection(name, after)
  local collection = record_at(key('collection', name))
  if not collection then return nil end
  collection.documents = tonumber(collection.documents)
  collection.recent_ids = redis.call('HLEN', key('recent-ids', collection.uuid))
  if after then collection.batches = batches_of(collection.uuid, after) end
  return collection
end

local function has_documents(name) return tonumber(redis.call('HGET', key('collection', name), 'documents') or 0) > 0 end

local function id_index(name)
  local stored = redis.call('HMGET', key('collection', name), 'uuid', 'runs')
  return {recent = key('recent-ids', stored[1]), runs = cjson.decode(stored[2])}
end

local function fingerprint_at(place)
  return string.sub(payload, (place - 1) * FINGERPRINT_BYTES + 1, place * FINGERPRINT_BYTES)
end

-- The sequence of the document that has this id, or nothing. ids.py has the layout of a run.
local function sequence_of(index, fingerprint)
  local sequence = tonumber(redis.call('HGET', index.recent, fingerprint))
  for _, run in ipairs(index.runs) do
    if sequence then break end
    local number = math.floor(struct.unpack('<I3', fingerprint) * run.chunks / 2 ^ 24)
    local bucket = redis.call('HGET', key('blob', run.blob), number)
    local at = string.find(bucket, fingerprint, 1, true)
    sequence = at and struct.unpack('<i8', bucket, at + FINGERPRINT_BYTES)
  end
  return sequence ~= 0 and sequence or nil
end

local function set_runs(name, runs)
  hold(cjson.decode(runs))
  release_without_erasing(cjson.decode(redis.call('HGET', key('collection', name), 'runs') or '[]'))
  redis.call('HSET', key('collection', name), 'runs', runs)
end

-- Documents keep the ids that they were read with. `id_field` is JSON, and stands for `id` where it is not set.
local function would_change_ids(id_field)
  local function spelt(field) return field and field ~= 'null' and field or '"id"' end
  return has_documents(args.name) and spelt(redis.call('HGET', key('collection', args.name), 'id_field')) ~= spelt(id_field)
end

-- Another writer holds the lease, or the collection is no longer as this writer saw it.
-- `looked_up` is what a large write found out about its ids: what it had `seen`, and the new `runs` and `deaths`, drafted.
local function hindrance_to_write()
  local holder = redis.call('GET', key('write-lease', args.name))
  if holder and holder ~= args.lease then return answer({leased = true}) end
  local stored, found = redis.call('HMGET', key('collection', args.name), 'sequence', 'stamp', 'runs'), args.looked_up
  if args.expected and args.expected ~= tonumber(stored[1]) then return answer({overtaken = true}) end
  if not found then return nil end
  if found.seen.stamp ~= (stored[2] or '') or found.seen.runs ~= (stored[3] or '') then return answer({overtaken = true}) end
  if not (all_drafted(cjson.decode(found.runs)) and all_drafted(found.deaths)) then return refuse('undrafted') end
end

local function drop_documents(uuid)
  release(cjson.decode(batches_of(uuid)))
  set_runs(args.name, '[]')
  redis.call('UNLINK', key('batches', uuid), key('recent-ids', uuid), key('ids', uuid)) -- the last is format 1's
  redis.call('HSET', key('collection', args.name), 'documents', 0)
  erase_later('collection', args.name)
end

-- Appends a batch to the collection. Unless its list is drafted, `dead` has the sequences that it replaces or deletes.
local function append_batch(uuid, batch, dead)
  local name = key('collection', args.name)
  batch.last = redis.call('HINCRBY', name, 'sequence', math.max(batch.rows, 1))
  batch.first = batch.last - math.max(batch.rows, 1) + 1
  if #dead > 0 then
    batch.dead = #dead
    redis.call('HSET', key('blob', batch.blob), dead_field(batch), cjson.encode(dead))
  end
  if batch.dead then
    redis.call('HSET', name, 'last_death', batch.last)
    erase_later('collection', args.name)
  end
  hold({batch})
  redis.call('ZADD', key('batches', uuid), batch.last, cjson.encode(batch))
  redis.call('HSET', name, 'updated_at', now)
  redis.call('SADD', key('untidy'), args.name)
end

-- Gives the number of documents that a large write replaces or deletes. Its runs hold the recent ids too.
local function apply_looked_up(uuid)
  set_runs(args.name, args.looked_up.runs)
  redis.call('UNLINK', key('recent-ids', uuid))
  local dead = 0
  for _, batch in ipairs(args.looked_up.deaths) do
    append_batch(uuid, batch, {})
    dead = dead + batch.dead
  end
  return dead
end
