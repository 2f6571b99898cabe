#!lua flags=allow-oom
-- args: lease. Takes one due delivery, which comes due again when the lease ends.
local id = redis.call('ZRANGEBYSCORE', key('webhooks-due'), '-inf', now, 'LIMIT', 0, 1)[1]
if not id then return answer({}) end
redis.call('ZADD', key('webhooks-due'), now + args.lease, id)
return answer({id = id, tries = redis.call('HINCRBY', key('job', id), 'webhook_tries', 1)})
