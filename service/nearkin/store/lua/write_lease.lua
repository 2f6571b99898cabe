#!lua flags=allow-oom
-- args: name, lease; with `lifetime` to take it, and without to give it back
local hindrance = hindrance_to_write()
if hindrance then return hindrance end
if args.lifetime then
  redis.call('SET', key('write-lease', args.name), args.lease, 'PX', args.lifetime)
else
  redis.call('DEL', key('write-lease', args.name))
end
return answer({})
