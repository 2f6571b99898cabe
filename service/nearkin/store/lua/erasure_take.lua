#!lua flags=allow-oom
-- args: delay, lifetime. Takes an erasure that broke off, or else one that has been wanted for `delay`.
local task = redis.call('ZRANGEBYSCORE', key('erasures'), '-inf', now, 'LIMIT', 0, 1)[1]
for _, kind in ipairs({'redis', 'collection', 'job'}) do
  local wanted = key('erasures-wanted', kind)
  for _, name in ipairs(redis.call('ZRANGEBYSCORE', wanted, '-inf', now - args.delay, 'LIMIT', 0, 100)) do
    if not task and not redis.call('ZSCORE', key('erasures'), kind .. ':' .. name) then
      task = kind .. ':' .. name
      redis.call('ZREM', wanted, name)
    end
  end
end
if task then redis.call('ZADD', key('erasures'), now + args.lifetime, task) end
return answer({task = task})
