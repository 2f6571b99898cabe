#!lua flags=allow-oom
-- args: blobs. Frees those that were written aside and never came to be held.
local discarded = {}
for _, blob in ipairs(args.blobs) do
  if redis.call('HEXISTS', key('blob', blob), 'holders') == 0 then
    if redis.call('UNLINK', key('blob', blob)) == 1 then erase_later('redis') end
    discarded[blob] = true
  end
end
return answer({discarded = discarded})
