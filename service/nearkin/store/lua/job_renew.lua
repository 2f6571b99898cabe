#!lua flags=allow-oom
-- args: id, token, lease, progress, joined (it has asked for parts), helping
local name, pool = key('job', args.id), key('job-parts', args.id)
if redis.call('HGET', name, 'status') ~= 'running' then return answer({held = false}) end
if redis.call('HEXISTS', pool, 'lease:' .. args.token) == 1 then
  redis.call('HSET', pool, 'lease:' .. args.token, now + args.lease)
elseif args.joined or not holds_lease() then
  -- A helper that is still reading the documents holds nothing yet, and may go on while there is a use for it.
  return answer({held = args.helping and not args.joined and redis.call('SISMEMBER', key('jobs-open'), args.id) == 1})
end
redis.call('ZADD', key('jobs-due'), now + args.lease, args.id)
redis.call('HSET', name, 'progress', math.max(args.progress, tonumber(redis.call('HGET', name, 'progress'))))
return answer({held = true})
