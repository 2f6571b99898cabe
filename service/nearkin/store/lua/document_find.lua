#!lua flags=no-writes
-- args: name, id
local uuid = redis.call('HGET', key('collection', args.name), 'uuid')
local sequence = uuid and redis.call('HGET', key('ids', uuid), args.id)
if not sequence then return answer({has_collection = uuid ~= false}) end
local batch = redis.call('ZRANGEBYSCORE', key('batches', uuid), sequence, '+inf', 'LIMIT', 0, 1)[1]
return answer({sequence = tonumber(sequence), batch = batch})
