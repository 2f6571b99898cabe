#!lua flags=no-writes
-- args: name; `after` (a sequence) to list the batches that end after it; `stamp` to ask whether it had that write
local refusal = not args.upgrading and outdated(args.name)
if refusal then return refusal end
local remembers = args.stamp and remembers_write(args.name, args.stamp)
return answer({collection = read_collection(args.name, args.after), remembers = remembers})
