#!lua flags=allow-oom
-- args: id, token, lease, worker, release, helping. A second delivery of the same message finds nothing to claim.
local name, board = key('job', args.id), key('job-stage', args.id)
local job = record_at(name)
if args.helping then
  if redis.call('SISMEMBER', key('jobs-open'), args.id) == 0 then
    redis.call('HDEL', board, 'invited:' .. args.worker) -- a new driver may yet have use for it
    return answer({})
  end
  if job.release ~= args.release then return answer({}) end
  redis.call('HSET', board, 'lease:' .. args.token, now + args.lease, 'worker:' .. args.token, args.worker)
  return answer({job = job})
end

if holds_lease() then return answer({job = job}) end -- the first reply was lost
if not job or job.status ~= 'queued' then return answer({}) end
if job.release ~= args.release then clear_stages(args.id) end -- another release may have other stages
redis.call('HINCRBY', name, 'attempts', 1)
redis.call('HSET', name, 'status', 'running', 'token', args.token, 'release', args.release, 'progress', 0)
redis.call('HSETNX', name, 'started_at', now)
redis.call('ZADD', key('jobs-due'), now + args.lease, args.id)
redis.call('HSET', key('dispatch'), 'last_taken:' .. job.queue, job.sent_at)
return answer({job = job})
