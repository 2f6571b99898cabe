#!lua flags=allow-oom
-- args: id, names (of files in that folder), grace. Answers with those that have had no key for so long.
local garbage = {}
for _, name in ipairs(redis.call('GET', key('storage')) == args.id and args.names or {}) do
  if redis.call('EXISTS', key('blob', name)) == 0 then
    redis.call('SET', key('garbage', name), now, 'NX', 'PX', DAY / 24)
    garbage[name] = now - redis.call('GET', key('garbage', name)) >= args.grace or nil
  end
end
return answer({garbage = garbage})
