#!lua flags=allow-oom
-- args: delays. Takes one due delivery, and puts it down for its next try, in case that this one fails or is lost.
local id = redis.call('ZRANGEBYSCORE', key('webhooks-due'), '-inf', now, 'LIMIT', 0, 1)[1]
if not id then return answer({}) end
local delay = args.delays[redis.call('HINCRBY', key('job', id), 'webhook_tries', 1)]
if delay then
  redis.call('ZADD', key('webhooks-due'), now + delay, id)
else
  redis.call('ZREM', key('webhooks-due'), id)
end
return answer({id = id})
