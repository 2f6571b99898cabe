#!lua flags=allow-oom
-- args: name, token, lifetime. Holds a collection's batches as they are now, for a long read.
if outdated(args.name) then return outdated(args.name) end
local collection = read_collection(args.name, 0)
if not collection then return answer({}) end
local pin = '{"token":"' .. args.token .. '","batches":' .. collection.batches .. '}'
hold(cjson.decode(collection.batches))
redis.call('ZADD', key('pins'), now + args.lifetime, pin)
return answer({pin = pin, collection = collection})
