#!lua flags=allow-oom
-- args: upgrading. Raises the format from 1. Format 1 erased nothing, so everything is due for that.
if stored_format ~= '1' then return answer({}) end
-- Format 1 shared a job through `job-parts:ID`. Such a job starts over.
for _, id in ipairs(redis.call('ZRANGE', key('jobs-due'), 0, -1)) do
  for field, value in pairs(record_at(key('job-parts', id)) or {}) do
    if string.find(field, '^piece:') then release({cjson.decode(value)}) end
  end
  redis.call('UNLINK', key('job-parts', id))
  redis.call('SREM', key('jobs-open'), id)
end
for _, pin in ipairs(redis.call('ZRANGE', key('pins'), 0, -1)) do release(cjson.decode(pin).batches) end
redis.call('UNLINK', key('pins'))
for _, kind in ipairs({'collection', 'job'}) do
  redis.call('ZUNIONSTORE', key('erasures-wanted', kind), 1, key(kind .. 's'), 'WEIGHTS', 0)
end
erase_later('redis')
redis.call('SET', key('format'), FORMAT)
return answer({})
