#!lua flags=no-writes
-- args: lanes, patience. A large job wants a worker, and so does a small one that has waited for `patience`.
-- Workers share a large job, so it wants one more for each such time that it has run.
local lanes, running, wanted = {}, 0, 0
for _, queue in pairs(args.lanes) do lanes[queue] = {depth = 0, age = 0} end
for _, id in ipairs(redis.call('ZRANGE', key('jobs-due'), 0, -1)) do
  local job = redis.call('HMGET', key('job', id), 'status', 'queue', 'created_at', 'started_at')
  local lane, age = job[1] == 'queued' and lanes[job[2]], now - job[3]
  if lane then lane.depth, lane.age = lane.depth + 1, math.max(lane.age, age) else running = running + 1 end
  if job[2] == args.lanes.large or (lane and age >= args.patience) then wanted = wanted + 1 end
  if job[2] == args.lanes.large and not lane then wanted = wanted + math.floor((now - job[4]) / args.patience) end
end
local workers = redis.call('ZCOUNT', key('workers'), now, '+inf')
local counters = record_at(key('counters')) or {}
return answer({lanes = lanes, running = running, workers = workers, wanted = wanted, counters = counters})
