#!lua flags=no-writes
-- An announcement from before the server's restart does not count.
local is_current = redis.call('HGET', key('dispatch'), 'run_id') == run_id()
return answer({present = is_current and redis.call('ZCOUNT', key('workers'), now, '+inf') > 0})
