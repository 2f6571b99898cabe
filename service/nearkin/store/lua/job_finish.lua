#!lua flags=allow-oom
-- args: id, token, status, fields (with `tables`, staged, if it succeeded)
if not holds_lease() then return answer({held = false}) end
local tables = cjson.decode(args.fields.tables or '{}')
for _, parts in pairs(tables) do
  if not all_staged(parts) then return refuse('unstaged') end
end
for _, parts in pairs(tables) do hold(parts) end
end_job(args.id, args.status, args.fields)
return answer({held = true})
