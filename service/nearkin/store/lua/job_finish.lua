#!lua flags=allow-oom
-- args: id, token, status, fields (with `tables`, drafted, if it succeeded), model (name, overwrite, about, part)
-- A helper may fail the job. Only its driver may publish.
local has_share = args.helping and redis.call('HEXISTS', key('job-stage', args.id), 'lease:' .. args.token) == 1
if not holds_lease() and not (has_share and args.status == 'failed') then return answer({held = false}) end
local outputs, model = {}, args.model
for _, refs in pairs(cjson.decode(args.fields.tables or '{}')) do
  for _, ref in ipairs(refs) do outputs[#outputs + 1] = ref end
end
if model then
  if not model.overwrite and redis.call('EXISTS', key('model', model.name)) == 1 then return answer({taken = true}) end
  outputs[#outputs + 1] = model.part
end
if not all_drafted(outputs) then return refuse('undrafted') end

hold(outputs)
if model then
  remove_model(model.name)
  set_fields(key('model', model.name), {about = model.about, part = cjson.encode(model.part), job = args.id, created_at = now})
  redis.call('ZADD', key('models'), 0, model.name)
end
end_job(args.id, args.status, args.fields)
return answer({held = true})
