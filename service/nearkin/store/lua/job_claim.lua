#!lua flags=allow-oom
-- args: id, token, lease, worker, release, helping. A second delivery of the same message finds nothing to claim.
local name, pool = key('job', args.id), key('job-parts', args.id)
if args.helping then
  return answer({job = redis.call('SISMEMBER', key('jobs-open'), args.id) == 1 and record_at(name) or nil})
end

local job = record_at(name)
if holds_lease() then return answer({job = job}) end -- the first reply was lost
if not job or job.status ~= 'queued' then return answer({}) end
if job.release ~= args.release then clear_pool(args.id) end -- another release may cut the job into other parts
redis.call('HINCRBY', name, 'attempts', 1)
redis.call('HSET', name, 'status', 'running', 'token', args.token, 'release', args.release, 'progress', 0)
redis.call('HSETNX', name, 'started_at', now)
redis.call('ZADD', key('jobs-due'), now + args.lease, args.id)
redis.call('HSET', key('dispatch'), 'last_taken:' .. job.queue, job.sent_at)
if job.divisible then
  redis.call('SADD', key('jobs-open'), args.id)
  redis.call('HSET', pool, 'invited:' .. args.worker, 1)
end
return answer({job = job})
