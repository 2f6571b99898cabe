#!lua
-- args: name, uuid (if it is new), settings
if outdated(args.name) then return outdated(args.name) end
if args.settings.id_field and would_change_ids(args.settings.id_field) then return refuse('changed') end
local created = create_collection(args.name, args.uuid)
set_fields(key('collection', args.name), args.settings)
redis.call('HSET', key('collection', args.name), 'updated_at', now)
return answer({created = created})
