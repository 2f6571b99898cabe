#!lua flags=allow-oom
-- args: id, token, lease, worker, stage (its name), partitions (those that are wanted), blobs (drafted); payload: its plan
-- Answers with the workers to invite. What an earlier driver's helpers have done, or are doing, is not asked for again.
if not holds_lease() then return answer({lost = true}) end
if not hold_for_stages(args.id, args.blobs) then return refuse('undrafted') end
local board, partials, waiting = key('job-stage', args.id), key('job-partials', args.id), key('job-waiting', args.id)
redis.call('HSET', board, 'stage', args.stage, 'lease:' .. args.token, now + args.lease, 'worker:' .. args.token, args.worker)
redis.call('HSET', board, 'invited:' .. args.worker, 1)
redis.call('HSET', partials, args.stage, payload)

local is_taken = {}
for field, value in pairs(record_at(board)) do
  if string.find(field, '^taken:') then is_taken[value] = true end
end
redis.call('DEL', waiting)
for _, number in ipairs(args.partitions) do
  local partition = args.stage .. ' ' .. number
  if not is_taken[partition] and redis.call('HEXISTS', partials, partition) == 0 then redis.call('RPUSH', waiting, number) end
end

local invited = {}
for _, worker in ipairs(redis.call('ZRANGEBYSCORE', key('workers'), now, '+inf')) do
  if redis.call('HSETNX', board, 'invited:' .. worker, 1) == 1 then invited[worker] = true end
end
redis.call('SADD', key('jobs-open'), args.id)
wake_takers(args.id)
return answer({invited = invited})
