#!lua flags=allow-oom
-- args: id, token, lease, helping; `stage` and `thread` to take a partition of that stage; `done` (a number) and
-- `blobs` (drafted) to hand one in first, whose result is the payload
-- Answers with the job's stage, how many of its partitions are `waiting` and `taken`, and the one for this thread.
local board, partials, waiting = key('job-stage', args.id), key('job-partials', args.id), key('job-waiting', args.id)
local job = redis.call('HMGET', key('job', args.id), 'status', 'wasted_attempts')
local has_lease = redis.call('HEXISTS', board, 'lease:' .. args.token) == 1
if args.helping and not has_lease or not args.helping and not holds_lease() then return answer({lost = true}) end
if not has_lease then redis.call('HSET', board, 'lease:' .. args.token, now + args.lease) end

local slot, reply = args.thread and 'taken:' .. args.token .. ' ' .. args.thread, {}
if args.done then
  local partition = args.stage .. ' ' .. args.done
  if redis.call('HEXISTS', partials, partition) == 0 then
    if not hold_for_stages(args.id, args.blobs) then return refuse('undrafted') end
    redis.call('HSET', partials, partition, payload)
    -- Only the attempts that bring the job no further count.
    redis.call('HSET', key('job', args.id), 'attempts', (job[2] or 0) + (job[1] == 'running' and 1 or 0))
    reply.held = true
  end
  if redis.call('HGET', board, slot) == partition then redis.call('HDEL', board, slot) end
end

if not slot then return_partitions(args.id, args.token) end -- it has any only if a failover has lost their results

local leases_count = now >= tonumber(redis.call('HGET', key('dispatch'), 'grace_until') or 0) -- see sweep.lua
for field, deadline in pairs(leases_count and record_at(board) or {}) do
  local token = string.match(field, '^lease:(.*)')
  if token and token ~= args.token and tonumber(deadline) < now then dismiss_taker(args.id, token, true) end
end

reply.stage = redis.call('HGET', board, 'stage') or ''
-- A job that has no worker yet needs this one more.
reply.leave = args.helping and (job[1] ~= 'running' or redis.call('LLEN', key('queue', 'large')) > 0) or nil
local mine = slot and redis.call('HGET', board, slot) -- it is there already if a reply was lost
while slot and not mine and not reply.leave and args.stage == reply.stage do
  local number = redis.call('LPOP', waiting)
  if not number then break end
  if redis.call('HEXISTS', partials, args.stage .. ' ' .. number) == 0 then
    mine = args.stage .. ' ' .. number
    redis.call('HSET', board, slot, mine)
  end
end
reply.partition = mine and string.match(mine, '^(.*) ') == args.stage and tonumber(string.match(mine, '%d+$')) or nil

reply.waiting, reply.taken, reply.workers = redis.call('LLEN', waiting), 0, 0
for field, value in pairs(record_at(board)) do
  if string.find(field, '^lease:') then reply.workers = reply.workers + 1 end
  if string.find(field, '^taken:') and string.match(value, '^(.*) ') == reply.stage then reply.taken = reply.taken + 1 end
end
if args.done and reply.waiting + reply.taken == 0 then wake_takers(args.id) end
reply.change = (redis.call('XREVRANGE', key('job-changed', args.id), '+', '-', 'COUNT', 1)[1] or {'0'})[1]
return answer(reply)
