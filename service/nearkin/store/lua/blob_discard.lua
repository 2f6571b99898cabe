#!lua flags=allow-oom
-- args: blobs. Frees those that were written aside and never came to be held.
for _, blob in ipairs(args.blobs) do
  if redis.call('HEXISTS', key('blob', blob), 'holders') == 0 then redis.call('UNLINK', key('blob', blob)) end
end
return answer({})
