#!lua flags=allow-oom
-- args: id, token, lease, progress, helping
local name, board = key('job', args.id), key('job-stage', args.id)
local is_taker = redis.call('HEXISTS', board, 'lease:' .. args.token) == 1
if args.helping and not is_taker or not args.helping and not holds_lease() then return answer({held = false}) end
if is_taker then redis.call('HSET', board, 'lease:' .. args.token, now + args.lease) end
if not args.helping then
  redis.call('ZADD', key('jobs-due'), now + args.lease, args.id)
  redis.call('HSET', name, 'progress', math.max(args.progress, tonumber(redis.call('HGET', name, 'progress'))))
end
return answer({held = true})
