#!lua flags=no-writes
return answer({present = redis.call('GET', key('workers')) == run_id()})
