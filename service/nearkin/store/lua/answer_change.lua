#!lua flags=allow-oom
-- args: request, answer
local name = key('idempotency', args.request)
if redis.call('EXISTS', name) == 1 then redis.call('HSET', name, 'answer', args.answer) end
return answer({})
