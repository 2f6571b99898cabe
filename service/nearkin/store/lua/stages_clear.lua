#!lua flags=allow-oom
-- args: id, token. Frees all partial results, and sends the helpers away.
-- The attempts so far then count for good, or drivers could start over and die in turn for ever.
if holds_lease() then
  clear_stages(args.id)
  redis.call('HSET', key('job', args.id), 'wasted_attempts', redis.call('HGET', key('job', args.id), 'attempts'))
end
return answer({})
