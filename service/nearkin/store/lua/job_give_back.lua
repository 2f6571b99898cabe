#!lua flags=allow-oom
-- args: id, token, patience, counts (as an attempt). The sweeper sends a driver's job again.
-- A helper's partitions go to others, and if this counts, its worker is not invited to the job again.
dismiss_taker(args.id, args.token, not args.counts)
if holds_lease() then
  redis.call('HSET', key('job', args.id), 'status', 'queued', 'progress', 0, 'sent_at', 0)
  if not args.counts then redis.call('HINCRBY', key('job', args.id), 'attempts', -1) end
  redis.call('SREM', key('jobs-open'), args.id)
  redis.call('ZADD', key('jobs-due'), now + args.patience, args.id)
end
return answer({})
