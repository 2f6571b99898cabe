#!lua flags=no-writes
-- args: name, and `after` (a sequence) to list the batches that end after it
local collection = record_at(key('collection', args.name))
if not collection then return answer({}) end
collection.documents = redis.call('HLEN', key('ids', collection.uuid))
if args.after then collection.batches = batches_of(collection.uuid, args.after) end
return answer({collection = collection})
