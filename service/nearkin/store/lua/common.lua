-- Stands before every script. A script takes one JSON object, `args`, and answers with one.
-- Scripts build their own keys, all under `nearkin:`, so they need one server and not a cluster.
-- A worker sends a script again if it hears no reply, so each script that workers run must bear running twice.
--
--   format                 string  the version of this layout
--   blob:ID                hash    immutable bytes in the fields 0, 1, ...; `dead`; `holders`, a count
--   collections            zset    names
--   collection:NAME        hash    settings, `uuid`, `sequence`, `epoch`
--   batches:UUID           zset    a collection's batches, by their last sequence
--   ids:UUID               hash    id -> sequence
--   write-lease:NAME       string  held by a writer that was overtaken, while it tries again
--   untidy                 set     collections that were written to since they were last merged
--   pins                   zset    lists of batches that downloads hold, by deadline
--   models                 zset    names
--   model:NAME             hash    `about`, and as `part` the blob with its arrays
--   jobs                   zset    ids, by number
--   job:ID                 hash    the record
--   job-ended:ID           stream  wakes whoever waits for the job
--   job-expired:ID         string  what is left of an expired job
--   jobs-due               zset    unfinished jobs, by when the sweeper should look at them
--   jobs-expiring          zset    finished jobs, by when they expire
--   dispatch               hash    counters, and the run id of the server that the sweeper last saw
--   idempotency:HASH       hash    a request's fingerprint and its answer
--   jobs-open              set     running jobs that have parts left for other workers
--   job-parts:ID           hash    who has which of a job's parts, and their pieces: see job_parts.lua
--   webhooks-due           zset    ended jobs, by when their webhook is next tried
--   workers                zset    names, by when they count as gone
--   counters               hash    for /metrics
--   queue:*                list    Celery's messages

local FORMAT = '1'
local DAY = 24 * 3600 * 1000
local args = cjson.decode(ARGV[1])

local function key(...) return 'nearkin:' .. table.concat({...}, ':') end
local function answer(value) return cjson.encode(value) end
local function refuse(reason) return answer({refusal = reason}) end

local stored_format = redis.call('GET', key('format'))
if stored_format and stored_format ~= FORMAT then return refuse('format') end
local function stamp_format() if not stored_format then redis.call('SET', key('format'), FORMAT) end end

-- Every deadline is on the server's clock, in milliseconds.
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function run_id() return string.match(redis.call('INFO', 'server'), 'run_id:(%w+)') end

local function record_at(name)
  local flat, record = redis.call('HGETALL', name), {}
  for i = 1, #flat, 2 do record[flat[i]] = flat[i + 1] end
  return #flat > 0 and record or nil
end

local function set_fields(name, fields)
  for field, value in pairs(fields) do redis.call('HSET', name, field, value) end
end

-- A blob is written aside with a time to live. It stays once something holds it, and goes with its last holder.
local function all_staged(refs)
  for _, ref in ipairs(refs) do
    if redis.call('HEXISTS', key('blob', ref.blob), ref.chunks - 1) == 0 then return false end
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

local function release(refs)
  for _, ref in ipairs(refs) do
    if redis.call('HINCRBY', key('blob', ref.blob), 'holders', -1) <= 0 then
      redis.call('UNLINK', key('blob', ref.blob))
    end
  end
end

local function batches_of(uuid, after)
  local members = redis.call('ZRANGEBYSCORE', key('batches', uuid), after and '(' .. after or '-inf', '+inf')
  return '[' .. table.concat(members, ',') .. ']'
end

-- The first answer to a request with this idempotency key, or a refusal, or nothing.
local function replay()
  local first = args.idempotency and record_at(key('idempotency', args.idempotency.key))
  if not first then return nil end
  if first.fingerprint ~= args.idempotency.fingerprint then return refuse('idempotency') end
  return '{"repeated":true,' .. string.sub(first.answer, 2)
end

local function remember(value)
  if args.idempotency then
    local name = key('idempotency', args.idempotency.key)
    redis.call('HSET', name, 'fingerprint', args.idempotency.fingerprint, 'answer', answer(value))
    redis.call('PEXPIRE', name, DAY)
  end
  return answer(value)
end

local function wake_waiters(id)
  redis.call('XADD', key('job-ended', id), '*', 'ended', 1)
  redis.call('PEXPIRE', key('job-ended', id), 10000)
end

local function clear_pool(id)
  for field, value in pairs(record_at(key('job-parts', id)) or {}) do
    if string.find(field, '^piece:') then release({cjson.decode(value)}) end
  end
  redis.call('UNLINK', key('job-parts', id))
  redis.call('SREM', key('jobs-open'), id)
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
  clear_pool(id)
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
  redis.call('ZREM', key('models'), name)
  return true
end

local function remove_job(id)
  local job = record_at(key('job', id))
  for _, index in ipairs({'jobs', 'jobs-due', 'jobs-expiring', 'webhooks-due'}) do redis.call('ZREM', key(index), id) end
  if not job then return end
  release(blobs_of(job))
  clear_pool(id)
  redis.call('UNLINK', key('job', id))
end

-- The fencing token: only the latest claim of a running job may renew or finish it.
local function holds_lease()
  local job = redis.call('HMGET', key('job', args.id), 'status', 'token')
  return job[1] == 'running' and job[2] == args.token
end

local function create_collection(name, uuid)
  if redis.call('EXISTS', key('collection', name)) == 1 then return false end
  stamp_format()
  redis.call('HSET', key('collection', name), 'uuid', uuid, 'sequence', 0, 'created_at', now)
  redis.call('ZADD', key('collections'), 0, name)
  return true
end

local function read_collection(name, after)
  local collection = record_at(key('collection', name))
  if not collection then return nil end
  collection.documents = redis.call('HLEN', key('ids', collection.uuid))
  if after then collection.batches = batches_of(collection.uuid, after) end
  return collection
end

-- Documents keep the ids that they were read with. `id_field` is JSON, and stands for `id` where it is not set.
local function would_change_ids(id_field)
  local function spelt(field) return field and field ~= 'null' and field or '"id"' end
  local stored = redis.call('HMGET', key('collection', args.name), 'uuid', 'id_field')
  return stored[1] and redis.call('EXISTS', key('ids', stored[1])) == 1 and spelt(stored[2]) ~= spelt(id_field)
end

-- Another writer holds the lease, or the collection is no longer at the `expected` sequence.
local function hindrance_to_write()
  local holder = redis.call('GET', key('write-lease', args.name))
  if holder and holder ~= args.lease then return answer({leased = true}) end
  if args.expected and args.expected ~= tonumber(redis.call('HGET', key('collection', args.name), 'sequence')) then
    return answer({overtaken = true})
  end
end

local function drop_documents(uuid)
  release(cjson.decode(batches_of(uuid)))
  redis.call('UNLINK', key('batches', uuid), key('ids', uuid))
end

-- Appends a batch to a collection. `dead` lists the earlier sequences that it replaces or deletes.
local function append_batch(name, uuid, batch, dead)
  batch.last = redis.call('HINCRBY', key('collection', name), 'sequence', math.max(batch.rows, 1))
  batch.first = batch.last - math.max(batch.rows, 1) + 1
  batch.dead = #dead
  if #dead > 0 then redis.call('HSET', key('blob', batch.blob), 'dead', cjson.encode(dead)) end
  hold({batch})
  redis.call('ZADD', key('batches', uuid), batch.last, cjson.encode(batch))
  redis.call('HSET', key('collection', name), 'updated_at', now)
  redis.call('SADD', key('untidy'), name)
end
