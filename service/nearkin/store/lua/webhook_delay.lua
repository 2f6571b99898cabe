#!lua flags=allow-oom
-- args: id, delay. Sets the time of a delivery's next try, unless its job was deleted meanwhile.
redis.call('ZADD', key('webhooks-due'), 'XX', now + args.delay, args.id)
return answer({})
