#!lua flags=allow-oom
-- args: id, token. Frees all partial results, and sends the helpers away.
if holds_lease() then clear_stages(args.id) end
return answer({})
