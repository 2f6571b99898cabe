#!lua flags=allow-oom
-- args: name
return answer({found = remove_model(args.name)})
