#!lua flags=allow-oom
-- args: id, token, lease, progress
if not holds_lease() then return answer({held = false}) end
redis.call('ZADD', key('jobs-due'), now + args.lease, args.id)
redis.call('HSET', key('job', args.id), 'progress', args.progress)
return answer({held = true})
