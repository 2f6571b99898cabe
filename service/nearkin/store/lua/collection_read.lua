#!lua flags=no-writes
-- args: name, and `after` (a sequence) to list the batches that end after it
return answer({collection = read_collection(args.name, args.after)})
