#!lua flags=allow-oom
-- args: id, token, patience, helping, counts (as an attempt).
-- The sweeper sends the job again. A helper's parts return when its lease lapses.
if holds_lease() and not args.helping then
  redis.call('HSET', key('job', args.id), 'status', 'queued', 'progress', 0, 'sent_at', 0)
  if not args.counts then redis.call('HINCRBY', key('job', args.id), 'attempts', -1) end
  redis.call('SREM', key('jobs-open'), args.id)
  redis.call('ZADD', key('jobs-due'), now + args.patience, args.id)
end
return answer({})
