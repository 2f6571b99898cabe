#!lua flags=allow-oom
-- args: `id`, to propose one. Answers with the id of the store's folder in the storage, if it has one.
if args.id then
  stamp_format()
  redis.call('SETNX', key('storage'), args.id)
end
return answer({id = redis.call('GET', key('storage')) or nil})
