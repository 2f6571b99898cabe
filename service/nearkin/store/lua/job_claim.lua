#!lua flags=allow-oom
-- args: id, lease. A second delivery of the same message finds nothing to claim.
local name = key('job', args.id)
if redis.call('HGET', name, 'status') ~= 'queued' then return answer({}) end
redis.call('HINCRBY', name, 'token', 1)
redis.call('HSET', name, 'status', 'running', 'progress', 0)
redis.call('HSETNX', name, 'started_at', now)
redis.call('ZADD', key('jobs-due'), now + args.lease, args.id)
local job = record_at(name)
redis.call('HSET', key('dispatch'), 'last_taken:' .. job.queue, job.sent_at)
return answer({job = job})
