#!lua flags=allow-oom
-- args: name, pin (a new id), lifetime. Holds a collection's batches as they are now, for a long read.
if outdated(args.name) then return outdated(args.name) end
local collection = read_collection(args.name, 0)
if collection and redis.call('SETNX', key('pin', args.pin), collection.batches) == 1 then
  hold(cjson.decode(collection.batches))
  redis.call('ZADD', key('pins'), now + args.lifetime, args.pin)
end
return answer({collection = collection})
