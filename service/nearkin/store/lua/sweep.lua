#!lua flags=allow-oom
-- args: lease, patience, attempts, lost_error. Answers with the queue of each job whose message must be sent again.
local function due(index, most) return redis.call('ZRANGEBYSCORE', key(index), '-inf', now, 'LIMIT', 0, most) end

for _, id in ipairs(due('jobs-expiring', 500)) do
  remove_job(id)
  redis.call('SET', key('job-expired', id), 1, 'PX', 30 * DAY)
end

-- If no sweeper has come for a while, the server may have been away, and then no worker could renew its lease.
-- They get half a lease to do so, but not twice in a row, or sweepers that are always late would take nothing back.
local last = redis.call('HMGET', key('dispatch'), 'swept_at', 'grace_until')
local swept_at, grace_until = tonumber(last[1] or now), tonumber(last[2] or 0)
if now - swept_at > args.lease / 2 and swept_at >= grace_until then grace_until = now + args.lease / 2 end
redis.call('HSET', key('dispatch'), 'swept_at', now, 'grace_until', grace_until)
local leases_count = now >= grace_until

for _, worker in ipairs(leases_count and due('workers', 100) or {}) do
  redis.call('ZREM', key('workers'), worker)
  redis.call('UNLINK', key('queue', 'worker', worker))
end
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
