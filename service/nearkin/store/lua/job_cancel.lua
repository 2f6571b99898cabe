#!lua flags=allow-oom
-- args: id
if redis.call('ZSCORE', key('jobs-due'), args.id) then end_job(args.id, 'canceled', {}) end
return answer({})
