#!lua flags=allow-oom
-- args: task
redis.call('ZREM', key('erasures'), args.task)
if string.find(args.task, '^collection:') then erase_later('redis') end
return answer({})
