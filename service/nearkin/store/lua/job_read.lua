#!lua flags=no-writes
-- args: ids, whole (also the lists of blobs). Each answer is a record, 'expired' or 'unknown'.
local jobs = {}
for _, id in ipairs(args.ids) do
  local job = record_at(key('job', id))
  if not job then
    jobs[id] = redis.call('EXISTS', key('job-expired', id)) == 1 and 'expired' or 'unknown'
  elseif job.expires_at and tonumber(job.expires_at) <= now then
    jobs[id] = 'expired'
  else
    if not args.whole then job.batches, job.against, job.model, job.tables = nil end
    jobs[id] = job
  end
end
return answer({jobs = jobs})
