#!lua flags=no-writes
-- args: name
return answer({model = record_at(key('model', args.name))})
