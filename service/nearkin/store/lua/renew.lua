#!lua flags=allow-oom
-- args: lifetime, and any of blobs (drafted), pins, erasures. What has lapsed stays lapsed.
for _, blob in ipairs(args.blobs or {}) do redis.call('PEXPIRE', key('blob', blob), args.lifetime, 'XX') end
for _, index in ipairs({'pins', 'erasures'}) do
  for _, member in ipairs(args[index] or {}) do redis.call('ZADD', key(index), 'XX', now + args.lifetime, member) end
end
return answer({})
