#!lua flags=allow-oom
-- args: name, token, lifetime. Holds a collection's batches as they are now, for a download.
local uuid = redis.call('HGET', key('collection', args.name), 'uuid')
if not uuid then return answer({}) end
local batches = batches_of(uuid)
local pin = '{"token":"' .. args.token .. '","batches":' .. batches .. '}'
hold(cjson.decode(batches))
redis.call('ZADD', key('pins'), now + args.lifetime, pin)
return answer({pin = pin, batches = batches})
