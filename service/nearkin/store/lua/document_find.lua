#!lua flags=no-writes
-- args: name; payload: the id's fingerprint
if outdated(args.name) then return outdated(args.name) end
local uuid = redis.call('HGET', key('collection', args.name), 'uuid')
local sequence = uuid and sequence_of(id_index(args.name), payload)
if not sequence then return answer({has_collection = uuid ~= false}) end
local batch = redis.call('ZRANGEBYSCORE', key('batches', uuid), sequence, '+inf', 'LIMIT', 0, 1)[1]
return answer({sequence = sequence, batch = batch})
