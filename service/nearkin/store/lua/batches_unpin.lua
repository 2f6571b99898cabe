#!lua flags=allow-oom
-- args: pin
if redis.call('ZREM', key('pins'), args.pin) == 1 then release(cjson.decode(args.pin).batches) end
return answer({})
