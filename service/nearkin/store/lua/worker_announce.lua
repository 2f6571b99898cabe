#!lua flags=allow-oom
-- args: lifetime. The run id keeps an announcement from before a restart from counting after it.
redis.call('SET', key('workers'), run_id(), 'PX', args.lifetime)
return answer({})
