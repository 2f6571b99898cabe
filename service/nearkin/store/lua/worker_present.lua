#!lua flags=no-writes
return answer({present = redis.call('ZCOUNT', key('workers'), now, '+inf') > 0})
