#!lua flags=allow-oom
-- args: worker, lifetime, release. Answers with the open jobs that this worker has not been asked to help with.
redis.call('ZADD', key('workers'), now + args.lifetime, args.worker)
local invited = {}
for _, id in ipairs(redis.call('SMEMBERS', key('jobs-open'))) do
  local fits = redis.call('HGET', key('job', id), 'release') == args.release
  if fits and redis.call('HSETNX', key('job-stage', id), 'invited:' .. args.worker, 1) == 1 then invited[id] = true end
end
return answer({invited = invited})
