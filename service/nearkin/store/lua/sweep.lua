#!lua flags=allow-oom
-- args: lease, patience, attempts, lost_error. Answers with the queue of each job whose message must be sent again.
local function due(index, most) return redis.call('ZRANGEBYSCORE', key(index), '-inf', now, 'LIMIT', 0, most) end

for _, id in ipairs(due('jobs-expiring', 500)) do
  remove_job(id)
  redis.call('SET', key('job-expired', id), 1, 'PX', 30 * DAY)
end

-- While the server was down, no worker could renew its lease. Give them one lease to do so.
if redis.call('HGET', key('dispatch'), 'run_id') ~= run_id() then
  redis.call('HSET', key('dispatch'), 'run_id', run_id(), 'seen_since', now)
  for _, worker in ipairs(redis.call('ZRANGE', key('workers'), 0, -1)) do redis.call('ZADD', key('workers'), 0, worker) end
end
for _, worker in ipairs(due('workers', 100)) do
  redis.call('ZREM', key('workers'), worker)
  redis.call('UNLINK', key('queue', 'worker', worker), '_kombu.binding.' .. key('queue', 'worker', worker))
end
local leases_count = now >= redis.call('HGET', key('dispatch'), 'seen_since') + args.lease

for _, pin in ipairs(leases_count and due('pins', 100) or {}) do unpin(pin) end

-- A queue is first in, first out. So a message is lost if its queue is empty, or a later one was taken.
local function message_is_lost(job)
  local last_taken = redis.call('HGET', key('dispatch'), 'last_taken:' .. job.queue)
  return redis.call('LLEN', job.queue) == 0 or tonumber(last_taken or 0) > tonumber(job.sent_at)
end

local resend = {}
for _, id in ipairs(due('jobs-due', 1000)) do
  local fields = redis.call('HMGET', key('job', id), 'status', 'attempts', 'queue', 'sent_at')
  local job = {status = fields[1], attempts = tonumber(fields[2] or 0), queue = fields[3], sent_at = fields[4]}
  local lapsed = job.status == 'running' and leases_count
  if lapsed and job.attempts >= args.attempts then
    end_job(id, 'failed', {error = args.lost_error})
  elseif lapsed or job.status == 'queued' then
    if lapsed or message_is_lost(job) then
      redis.call('HSET', key('job', id), 'status', 'queued', 'progress', 0, 'sent_at', now)
      redis.call('SREM', key('jobs-open'), id)
      resend[id] = job.queue
    end
    redis.call('ZADD', key('jobs-due'), now + args.patience, id)
  end
end
return answer({resend = resend})
