#!lua flags=allow-oom
-- args: lifetime
return answer({is_mine = redis.call('SET', key('storage-turn'), 1, 'NX', 'PX', args.lifetime) ~= false})
