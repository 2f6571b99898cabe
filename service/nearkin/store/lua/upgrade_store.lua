#!lua flags=allow-oom
-- args: upgrading. Raises the format from 1. Format 1 erased nothing, so everything is due for that.
if stored_format ~= '1' then return answer({}) end
for _, id in ipairs(redis.call('ZRANGE', key('jobs-due'), 0, -1)) do clear_pool(id) end -- pieces had another shape
for _, pin in ipairs(redis.call('ZRANGE', key('pins'), 0, -1)) do release(cjson.decode(pin).batches) end
redis.call('UNLINK', key('pins'))
for _, kind in ipairs({'collection', 'job'}) do
  redis.call('ZUNIONSTORE', key('erasures-wanted', kind), 1, key(kind .. 's'), 'WEIGHTS', 0)
end
erase_later('redis')
redis.call('SET', key('format'), FORMAT)
return answer({})
