#!lua flags=allow-oom
-- args: pin
unpin(args.pin)
return answer({})
