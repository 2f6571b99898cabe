#!lua flags=allow-oom
-- args: id
if redis.call('ZSCORE', key('jobs-due'), args.id) then wake_waiters(args.id) end
remove_job(args.id)
return answer({})
