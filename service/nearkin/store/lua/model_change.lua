#!lua
-- args: name, was (the record as it was read), about
local model = record_at(key('model', args.name))
if not model or model.part ~= args.was.part or model.about ~= args.was.about then return answer({changed = false}) end
redis.call('HSET', key('model', args.name), 'about', args.about)
return answer({changed = true})
