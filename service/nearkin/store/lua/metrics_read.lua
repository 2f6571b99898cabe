#!lua flags=no-writes
-- args: queues
local lanes, running = {}, 0
for _, queue in ipairs(args.queues) do lanes[queue] = {depth = 0, age = 0} end
for _, id in ipairs(redis.call('ZRANGE', key('jobs-due'), 0, -1)) do
  local job = redis.call('HMGET', key('job', id), 'status', 'queue', 'created_at')
  local lane = job[1] == 'queued' and lanes[job[2]]
  if lane then lane.depth, lane.age = lane.depth + 1, math.max(lane.age, now - job[3]) else running = running + 1 end
end
local workers = redis.call('ZCOUNT', key('workers'), now, '+inf')
return answer({lanes = lanes, running = running, workers = workers, counters = record_at(key('counters')) or {}})
